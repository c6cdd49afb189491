package change

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/host/hosttest"
)

func TestOurCopyStaysForAsLongAsAFileOfOursRunsIt(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("install", hosttest.Prints(""))
	m.On("rm", hosttest.Prints(""))
	executor, err := Open(m.Machine)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = executor.Close() }()
	program, install, _ := PlanOwnCopy(m.View, "a timer")
	hook := EnsureFile(m.View, "Write a hook", "/etc/hook", program+" reinstall")
	if err := executor.Apply(t.Context(), append(InStep("timer", install), InStep("hook", hook)...), func(Update) {}); err != nil {
		t.Fatal(err)
	}
	for _, keep := range [][]string{{"hook"}, nil} {
		_, err := executor.Undo(t.Context(), UndoOptions{Selection: Selection{Keep: keep}}, func(Update) {})
		if deleted := strings.Contains(fmt.Sprint(m.Ran), "rm -f"); err != nil || deleted != (keep == nil) {
			t.Errorf("keeping %v: %v, %v", keep, err, m.Ran)
		}
	}
}
