package ui

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/step"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

func screens() map[string]step.Screen {
	frame := step.Frame{Machine: "node01 · Debian 12 · 6.1.0-50-amd64", Current: 2}
	for i, title := range strings.Fields("Hardware Driver Kernel Userspace Network Subnet Benchmark") {
		mark := step.Waiting
		if i < frame.Current {
			mark = step.Good
		}
		frame.Trail = append(frame.Trail, step.Stop{Title: title, Mark: mark})
	}
	base := step.Screen{Frame: frame, Lead: "Your kernel has everything except the driver.", Explain: "A kernel is built with options.",
		CanGoBack: true,
		Facts: []step.Fact{step.NewFact(step.Good, "RDMA core", "INFINIBAND", "loaded"),
			step.NewFact(step.Bad, "eRDMA \x1b[2Jdriver", "INFINIBAND_ERDMA", "not built")}}
	question := step.Offer("How do you want to get it?",
		step.Option{Value: "a", Label: "Build the driver", Hint: "no reboot", Recommended: true},
		step.Option{Value: "b", Label: "Build a kernel", Hint: "slow"})
	with := func(kind step.Kind, adjust func(*step.Screen)) step.Screen {
		screen := base
		screen.Kind, screen.Question = kind, question
		adjust(&screen)
		return screen
	}
	return map[string]step.Screen{
		"findings":  with(step.Findings, func(s *step.Screen) { s.Notes, s.Commands = []string{"Next, run:"}, []string{"rdma-setup plan"} }),
		"choice":    with(step.Choice, func(*step.Screen) {}),
		"checklist": with(step.Checklist, func(*step.Screen) {}),
		"text": with(step.Text, func(s *step.Screen) {
			s.Question = step.Question{Prompt: "Peer:", Default: []string{"node2"}, Check: func(name string) error {
				if strings.Contains(name, " ") {
					return errors.New("no spaces")
				}
				return nil
			}}
		}),
		"review": with(step.Review, func(s *step.Screen) {
			s.Lead, s.Facts = "This step makes 2 changes.", nil
			s.Changes = []change.Preview{
				{Summary: "Start opensm", Commands: []host.Command{{Args: []string{"systemctl", "restart", "opensm.service"}}},
					Risks: []change.Risk{{Name: "start", Warning: "It may disturb jobs."}}},
				{Summary: "Name the ports", Diff: "/etc/default/opensm\n@@ -1 +1 @@\n-PORTS=ALL\n" + strings.Repeat("+PORTS=1\n", 12)},
			}
		}),
		"table": with(step.LiveTable, func(s *step.Screen) {
			s.Lead, s.Facts, s.Table = "The driver has created these RDMA ports.", nil, ports(30)
			s.Question = step.Question{Prompt: "Which one?", Default: []string{"ib1"}}
		}),
		"board": {Frame: step.Frame{Machine: frame.Machine}, Kind: step.Dashboard, Mark: step.Bad, Lead: "1 of 2 rails up", Board: dashboard()},
		"tree": {Frame: step.Frame{Machine: frame.Machine}, Kind: step.Tree, Lead: "2 switches.", Tree: []step.Branch{{Label: "Switches", Open: true, Branches: []step.Branch{
			{Label: "leaf1", Aside: "1 down", Mark: step.Caution, Branches: []step.Branch{{Label: "port 1 → node1\x1b[2J", Aside: "1x HDR", Detail: "It has lost lanes."}}},
			{Label: "leaf2", Branches: []step.Branch{{Label: "port 1 → node2"}}}}}}},
		"progress": {Frame: frame, Kind: step.Progress,
			Work: step.Work{Doing: "Install perftest", Done: 0.4, Line: "Unpacking \x1b]0;x\aperftest", Cancel: func() {}}},
		"chart": {Frame: frame, Kind: step.LiveChart, Lead: "Measuring bandwidth.", Notes: []string{"node2: ib_write_bw"},
			Work:   step.Work{Done: 0.4},
			Charts: []step.Chart{{Title: "Bandwidth", Unit: "Gb/s", Slots: 10, Ceiling: 100, Samples: []float64{91.2, 97.5, 42, 96.1}}}},
		"heatmap": {Frame: step.Frame{Machine: "300 nodes · node[001-300]"}, Kind: step.LiveChart, Lead: "Measuring: round 200 of 299.",
			Work: step.Work{Done: 0.67}, Charts: []step.Chart{heatMap()}},
		"result": {Frame: frame, Lead: "Data moved.", Repeat: []string{"ib_write_lat -H"}, Explain: "Latency is time.", Charts: []step.Chart{
			{Shape: step.Curve, Title: "Bandwidth", Unit: "Gb/s", Slots: 5, Ceiling: 26.2, Samples: []float64{0.2, 3, 17, 24},
				Labels: []string{"2", "64", "1K", "64K", "8M"}},
			{Shape: step.Histogram, Title: "Latency", Unit: "µs", Samples: []float64{1, 1.1, 1.1, 1.2, 1.2, 1.2, 1.3, 2.5, 9},
				Labels: []string{"median", "99%", "99.9%"}, Points: []float64{1.2, 2.5, 9}},
		}},
	}
}

func dashboard() step.Board {
	detail := func() step.Screen {
		return step.Screen{Lead: "mlx5_0 · ConnectX-7", Facts: []step.Fact{step.NewFact(step.Neutral, "Used by", "train (7)")},
			Charts: []step.Chart{{Title: "Sending", Unit: "Gb/s", Slots: 241, Ceiling: 400, Samples: []float64{0, 100, 390}}}}
	}
	return step.Board{Columns: []string{"Port", "Role", "State", "Send", "Receive"},
		Rows: []step.BoardRow{
			{Value: "a", Mark: step.Good, Cells: []string{"mlx5_0", "fabric", "ACTIVE", "390 Gb/s", "1.20 Mb/s"}, Share: 0.975,
				History: []float64{0, -1, 0.25, 0.975}, Note: "train\x1b[2J (7)", Detail: detail},
			{Value: "b", Mark: step.Bad, Cells: []string{"mlx5_1", "fabric", "DOWN"}, Share: -1, Note: "flaps +1", Detail: detail}},
		Events: []step.Fact{step.NewFact(step.Bad, "12:00:01", "mlx5_1 has lost its link")}}
}

func TestASearchShowsWhatMatchesAndWhatIsAboveIt(t *testing.T) {
	m, replies := showing(screens()["tree"], true)
	press(m, "/", "N", "o", "d", "e", "2", "enter")
	if view := m.View(); !strings.Contains(view, "leaf2") || !strings.Contains(view, "node2") || strings.Contains(view, "leaf1") {
		t.Error(view)
	}
	press(m, "esc", "down", "right", "down")
	if view := m.View(); !strings.Contains(view, "It has lost lanes.") || len(replies) > 0 {
		t.Error(view)
	}
}

func TestADashboardsCursorStaysWithItsRow(t *testing.T) {
	screen := screens()["board"]
	m, _ := showing(screen, true)
	press(m, "down")
	screen.Board = dashboard()
	slices.Reverse(screen.Board.Rows)
	m.Update(refreshMsg(screen))
	if !strings.Contains(m.View(), "▸ ✗ mlx5_1") {
		t.Error(m.View())
	}
}

// heatMap has one slow node among 300, and one pair that failed.
func heatMap() step.Chart {
	chart := step.Chart{Shape: step.HeatMap, Title: "Write bandwidth", Unit: "Gb/s", Slots: 300}
	for row := range 11 {
		cells := make([]step.Cell, 56)
		for column := range cells {
			cells[column].Mark = step.Good
			if row == 4 || column == 22 {
				cells[column].Mark = step.Caution
			}
		}
		chart.Cells, chart.Labels = append(chart.Cells, cells), append(chart.Labels, fmt.Sprintf("node%03d", 1+row*28))
	}
	chart.Cells[9][3].Mark, chart.Labels = step.Bad, append(chart.Labels, "node300")
	return chart
}

func showing(screen step.Screen, unicode bool) (*model, chan reply) {
	m, replies := newModel(newTheme(io.Discard, unicode), func() {}), make(chan reply, 1)
	if screen.Kind == step.Progress || screen.Kind == step.LiveChart {
		m.Update(showMsg{screen, time.Unix(1, 0)})
		m.Update(tickMsg(time.Unix(66, 0)))
	} else {
		m.Update(askMsg{screen, replies})
	}
	return m, replies
}

func TestGoldenScreens(t *testing.T) {
	for name, screen := range screens() {
		unicode, _ := showing(screen, true)
		ascii, _ := showing(screen, false)
		got, file := unicode.View()+"\n"+strings.Repeat("=", 80)+"\n"+ascii.View()+"\n", "testdata/"+name+".golden"
		if *update {
			if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(file); got != string(want) {
			t.Errorf("%s differs; if that is meant, run go test ./ui -update:\n%s", file, got)
		}
	}
}

var keyTypes = map[string]tea.KeyType{"enter": tea.KeyEnter, "esc": tea.KeyEsc, "up": tea.KeyUp, "down": tea.KeyDown,
	"right": tea.KeyRight, "pgdown": tea.KeyPgDown}

func press(m *model, keys ...string) {
	for _, name := range keys {
		key := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
		if kind, special := keyTypes[name]; special {
			key = tea.KeyMsg{Type: kind}
		}
		m.Update(key)
	}
}

func TestEveryScreenFitsAnyTerminalAfterAnyKeys(t *testing.T) {
	seeded.Check(t, 600, func(t *rapid.T) {
		name := rapid.SampledFrom(strings.Fields("findings choice checklist text review table progress chart result heatmap board tree")).Draw(t, "screen")
		m, _ := showing(screens()[name], rapid.Bool().Draw(t, "unicode"))
		width, height := rapid.IntRange(1, 220).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
		m.Update(tea.WindowSizeMsg{Width: width, Height: height})
		press(m, rapid.SliceOf(rapid.SampledFrom([]string{"up", "down", "pgdown", "?", "p", " ", "esc", "enter", "e", "/", "right"})).Draw(t, "keys")...)
		lines := strings.Split(m.View(), "\n")
		for _, line := range lines {
			if ansi.StringWidth(line) > width || len(lines) > height {
				t.Fatalf("%d lines, with %q", len(lines), line)
			}
		}
	})
}

func TestKeysGiveAnswers(t *testing.T) {
	for _, c := range []struct {
		screen string
		keys   []string
		answer string
		err    error
	}{
		{"choice", []string{"enter"}, "a", nil},
		{"choice", []string{"down", "down", "enter"}, "b", nil},
		{"choice", []string{"?", "esc", "esc"}, "", step.ErrBack},
		{"choice", []string{"q"}, "", step.ErrQuit},
		{"checklist", []string{"down", " ", "enter"}, "a b", nil},
		{"table", []string{"enter"}, "ib1", nil},
		{"table", []string{"down", "l"}, "ib2 l", nil},
		{"table", []string{"q"}, "", step.ErrQuit},
		{"review", []string{"down", "enter"}, "a", nil},
		{"review", []string{"right", "enter"}, "b", nil},
		{"text", []string{"q", "p", "enter"}, "node2qp", nil},
		{"text", []string{"?", "esc", "enter"}, "node2", nil},
		{"text", []string{" ", "x", "enter", "esc"}, "", step.ErrBack},
	} {
		m, replies := showing(screens()[c.screen], true)
		press(m, c.keys...)
		if len(replies) == 0 {
			t.Fatalf("%s %v: no answer", c.screen, c.keys)
		}
		if got := <-replies; strings.Join(got.answer, " ") != c.answer || !errors.Is(got.err, c.err) {
			t.Errorf("%s %v: %+v", c.screen, c.keys, got)
		}
	}
}

func TestPlainAsksAgainAfterABadAnswerAndNeverHangs(t *testing.T) {
	var out strings.Builder
	front := Plain(strings.NewReader("9\n?\n2\n"), &out)
	answer, err := front.Ask(t.Context(), screens()["choice"])
	must := expect.In(t, answer, err, out.String())
	must.NoError(err)
	expect.Equal(must, answer[0], "b")
	must.Hold(strings.Contains(out.String(), "not a number from 1 to 2"))
	must.Hold(strings.Contains(out.String(), "built with options"))
	if _, err := front.Ask(t.Context(), screens()["choice"]); !errors.Is(err, ErrNoInput) {
		t.Error(err)
	}
}

func TestPlainTextCanBeEmptiedDespiteItsDefault(t *testing.T) {
	screen := step.Screen{Kind: step.Text, Question: step.Question{Default: []string{"node2"}, Check: func(string) error { return nil }}}
	for typed, want := range map[string]string{"\n": "node2", "-\n": "", "node3\n": "node3"} {
		var out strings.Builder
		answer, err := Plain(strings.NewReader(typed), &out).Ask(t.Context(), screen)
		if err != nil || answer[0] != want || !strings.Contains(out.String(), "- for empty") {
			t.Errorf("%q gave %q, %v after %q", typed, answer, err, out.String())
		}
	}
}

func TestPlainNamesAWaitOfUnknownLength(t *testing.T) {
	var out strings.Builder
	front := Plain(strings.NewReader(""), &out)
	front.Show(step.Screen{Kind: step.Progress, Work: step.Work{Doing: "Looking", Done: -1, Routine: true}})
	front.Show(step.Screen{Kind: step.Progress, Work: step.Work{Doing: "Connecting", Done: -1}})
	front.Show(step.Screen{Kind: step.Progress, Work: step.Work{Doing: "Connecting", Done: -1, Line: "soon"}})
	front.(*plain).lastPrinted = time.Now().Add(-2 * longestSilence)
	front.Show(step.Screen{Kind: step.Progress, Work: step.Work{Doing: "Connecting", Done: -1, Line: "late"}})
	if printed := out.String(); !slices.Equal(strings.Fields(printed)[1:], []string{"Connecting", "late"}) {
		t.Error(printed)
	}
}

func TestALongTrailKeepsTheNamesThatMatter(t *testing.T) {
	for mark, want := range map[step.Mark]string{step.Skipped: "● Storage", step.Good: strings.Repeat("✓ ", 9) + "● Storage"} {
		frame := step.Frame{Trail: slices.Repeat([]step.Stop{{Title: "Hardware", Mark: mark}}, 9), Current: 9}
		frame.Trail = append(frame.Trail, step.Stop{Title: "Storage"})
		if got := newTheme(io.Discard, true).trail(frame, 78); got != want {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
