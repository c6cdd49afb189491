package host

import (
	"context"
	"fmt"
	"sync"
	"testing"
)

// meeting is a program that ends only once eight copies of it run.
type meeting struct{ *sync.WaitGroup }

func (m meeting) Run(_ context.Context, command Command, onLine func(string)) error {
	if command.Args[0] == "meet" {
		m.Done()
		m.Wait()
	}
	onLine(command.Args[1] + "!")
	return nil
}

func TestQueriesRunSideBySideAndEachOnce(t *testing.T) {
	all := new(sync.WaitGroup)
	all.Add(8)
	got := ""
	SideBySide(t.Context(), Allow(Compose(t.TempDir(), meeting{all}).View, AnyQuery), func(view *View) {
		got = ""
		for rail := range 8 {
			if first, err := view.Query(t.Context(), "meet", fmt.Sprint(rail)); err == nil {
				second, _ := view.Query(t.Context(), "then", first[:2])
				got += second[:min(len(second), 3)]
			}
		}
	})
	if got != "0!!1!!2!!3!!4!!5!!6!!7!!" {
		t.Error(got)
	}
}
