package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
	"rdma-setup/steps/step"
)

func ports(count int) step.Table {
	table := step.Table{Columns: []string{"Interface", "State"}, Shortcuts: []step.Shortcut{{Key: "l", Help: "locate"}}}
	for i := range count {
		name := fmt.Sprint("ib", i)
		table.Rows = append(table.Rows, step.Row{Value: name, Mark: step.Good, Cells: []string{name, "ACTIVE\x1b[2J"}})
	}
	return table
}

func TestTheSelectedRowIsAlwaysInSight(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		m, _ := showing(screens()["table"], true)
		m.Update(tea.WindowSizeMsg{Width: 80, Height: rapid.IntRange(16, 50).Draw(t, "height")})
		for _, name := range rapid.SliceOf(rapid.SampledFrom([]string{"up", "down", "pgdown"})).Draw(t, "keys") {
			press(m, name)
			if selected := m.control.(*liveTable).selected(); !strings.Contains(m.View(), "▸ ✓  "+selected+" ") {
				t.Fatalf("%s is not shown:\n%s", selected, m.View())
			}
		}
	})
}

func TestTheCursorStaysWithItsRowWhenTheRowsChange(t *testing.T) {
	screen := screens()["table"]
	m, replies := showing(screen, true)
	screen.Table = ports(5)
	slices.Reverse(screen.Table.Rows)
	m.Update(refreshMsg(screen))
	press(m, "enter")
	if got := <-replies; !slices.Equal(got.answer, []string{"ib1"}) || strings.Contains(m.View(), "ib5") {
		t.Error(got, m.View())
	}
}

func TestAnEmptyTableWaitsForRows(t *testing.T) {
	screen := screens()["table"]
	screen.Table = ports(0)
	m, replies := showing(screen, true)
	press(m, "down", "enter")
	if len(replies) > 0 || !strings.Contains(m.View(), "Interface") {
		t.Error(m.View())
	}
}

func TestTheWizardRefreshesALiveScreenUntilItIsAnswered(t *testing.T) {
	front := newWizard(nil, io.Discard, func() {})
	go func() { _, _ = front.program.Run() }()
	defer front.program.Quit()
	screen := screens()["table"]
	screen.Table = ports(0)
	screen.Refresh = func() step.Screen {
		time.AfterFunc(50*time.Millisecond, func() { front.program.Send(tea.KeyMsg{Type: tea.KeyEnter}) })
		return step.Screen{Kind: step.LiveTable, Table: ports(1)}
	}
	if answer, err := front.Ask(t.Context(), screen); err != nil || !slices.Equal(answer, []string{"ib0"}) {
		t.Error(answer, err)
	}
}

func TestATableCanBeAnsweredLineByLine(t *testing.T) {
	screen := screens()["table"]
	screen.Refresh = func() step.Screen { return step.Screen{Kind: step.LiveTable, Table: ports(40)} }
	for typed, want := range map[string]string{"\n": "ib1", "3\n": "ib2", "3 l\n": "ib2 l", "40\n.\n40\n": "ib39"} {
		var out strings.Builder
		answer, err := Plain(strings.NewReader(typed), &out).Ask(t.Context(), screen)
		if err != nil || strings.Join(answer, " ") != want || !strings.Contains(out.String(), "30) ") {
			t.Errorf("%q gave %q, %v after\n%s", typed, answer, err, out.String())
		}
	}
}

func TestTheLogHoldsStillWhileItIsScrolled(t *testing.T) {
	screen := screens()["progress"]
	m, _ := showing(screen, true)
	logLines := func(from, to int) {
		for i := from; i < to; i++ {
			screen.Work.Line = fmt.Sprint("line ", i, ".")
			m.Update(showMsg{screen, time.Unix(1, 0)})
		}
		m.View()
	}
	logLines(0, 100)
	press(m, "up")
	logLines(100, 200)
	if view := m.View(); !strings.Contains(view, "line 98.") || strings.Contains(view, "line 99.") {
		t.Fatal(view)
	}
	press(m, "down")
	if view := m.View(); !strings.Contains(view, "line 199.") {
		t.Error(view)
	}
}
