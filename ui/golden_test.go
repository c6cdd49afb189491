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

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/seeded"
	"rdma-setup/steps"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

func screens() map[string]steps.Screen {
	frame := steps.Frame{Machine: "node01 · Debian 12 · 6.1.0-50-amd64", Current: 2}
	for i, title := range strings.Fields("Hardware Driver Kernel Userspace Network Subnet Benchmark") {
		frame.Trail = append(frame.Trail, steps.Stop{Title: title, Mark: map[bool]steps.Mark{true: steps.Good, false: steps.Waiting}[i < 2]})
	}
	base := steps.Screen{Frame: frame, Lead: "Your kernel has everything except the driver.", Explain: "A kernel is built with options.", CanGoBack: true,
		Facts: []steps.Fact{steps.NewFact(steps.Good, "RDMA core", "INFINIBAND", "loaded"), steps.NewFact(steps.Bad, "eRDMA \x1b[2Jdriver", "INFINIBAND_ERDMA", "not built")}}
	question := steps.Offer("How do you want to get it?",
		steps.Option{Value: "a", Label: "Build the driver", Hint: "no reboot", Recommended: true}, steps.Option{Value: "b", Label: "Build a kernel", Hint: "slow"})
	with := func(kind steps.Kind, adjust func(*steps.Screen)) steps.Screen {
		screen := base
		screen.Kind, screen.Question = kind, question
		adjust(&screen)
		return screen
	}
	return map[string]steps.Screen{
		"findings":  with(steps.Findings, func(s *steps.Screen) { s.Notes, s.Commands = []string{"Next, run:"}, []string{"rdma-setup plan"} }),
		"choice":    with(steps.Choice, func(*steps.Screen) {}),
		"checklist": with(steps.Checklist, func(*steps.Screen) {}),
		"text": with(steps.Text, func(s *steps.Screen) {
			s.Question = steps.Question{Prompt: "Peer:", Default: []string{"node2"}, Check: func(name string) error {
				return map[bool]error{true: errors.New("no spaces")}[strings.Contains(name, " ")]
			}}
		}),
		"review": with(steps.Review, func(s *steps.Screen) {
			s.Lead, s.Facts = "This step makes 2 changes.", nil
			s.Changes = []change.Preview{
				{Summary: "Start opensm", Commands: []host.Command{{Args: []string{"systemctl", "restart", "opensm.service"}}},
					Risks: []change.Risk{{Name: "start", Warning: "It may disturb jobs."}}},
				{Summary: "Name the ports", Diff: "/etc/default/opensm\n@@ -1 +1 @@\n-PORTS=ALL\n" + strings.Repeat("+PORTS=1\n", 12)},
			}
		}),
		"progress": {Frame: frame, Kind: steps.Progress, Work: steps.Work{Doing: "Install perftest", Done: 0.4, Line: "Unpacking \x1b]0;x\aperftest", Cancel: func() {}}},
		"chart": {Frame: frame, Kind: steps.LiveChart, Lead: "Measuring bandwidth.", Notes: []string{"node2: ib_write_bw"}, Work: steps.Work{Done: 0.4},
			Charts: []steps.Chart{{Title: "Bandwidth", Unit: "Gb/s", Slots: 10, Ceiling: 100, Samples: []float64{91.2, 97.5, 42, 96.1}}}},
		"heatmap": {Frame: steps.Frame{Machine: "300 nodes · node[001-300]"}, Kind: steps.LiveChart, Lead: "Measuring: round 200 of 299.", Work: steps.Work{Done: 0.67}, Charts: []steps.Chart{heatMap()}},
		"result": {Frame: frame, Lead: "Data moved.", Repeat: []string{"ib_write_lat -H"}, Explain: "Latency is time.", Charts: []steps.Chart{
			{Shape: steps.Curve, Title: "Bandwidth", Unit: "Gb/s", Slots: 5, Ceiling: 26.2, Samples: []float64{0.2, 3, 17, 24}, Labels: []string{"2", "64", "1K", "64K", "8M"}},
			{Shape: steps.Histogram, Title: "Latency", Unit: "µs", Samples: []float64{1, 1.1, 1.1, 1.2, 1.2, 1.2, 1.3, 2.5, 9}, Labels: []string{"median", "p99", "p99.9"}, Points: []float64{1.2, 2.5, 9}},
		}},
	}
}

// heatMap has one slow node among 300, and one pair that failed.
func heatMap() steps.Chart {
	chart := steps.Chart{Shape: steps.HeatMap, Title: "Write bandwidth", Unit: "Gb/s", Slots: 300}
	for row := range 11 {
		cells := make([]steps.Cell, 56)
		for column := range cells {
			if cells[column].Mark = steps.Good; row == 4 || column == 22 {
				cells[column].Mark = steps.Caution
			}
		}
		chart.Cells, chart.Labels = append(chart.Cells, cells), append(chart.Labels, fmt.Sprintf("node%03d", 1+row*28))
	}
	chart.Cells[9][3].Mark, chart.Labels = steps.Bad, append(chart.Labels, "node300")
	return chart
}

func showing(screen steps.Screen, unicode bool) (*model, chan reply) {
	m, replies := newModel(newTheme(io.Discard, unicode), func() {}), make(chan reply, 1)
	if screen.Kind == steps.Progress || screen.Kind == steps.LiveChart {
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

var keyTypes = map[string]tea.KeyType{"enter": tea.KeyEnter, "esc": tea.KeyEsc, "up": tea.KeyUp, "down": tea.KeyDown, "right": tea.KeyRight, "pgdown": tea.KeyPgDown}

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
	seeded.Check(t, 200, func(t *rapid.T) {
		name := rapid.SampledFrom(strings.Fields("findings choice checklist text review progress chart result heatmap")).Draw(t, "screen")
		m, _ := showing(screens()[name], rapid.Bool().Draw(t, "unicode"))
		width, height := rapid.IntRange(1, 220).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
		m.Update(tea.WindowSizeMsg{Width: width, Height: height})
		press(m, rapid.SliceOf(rapid.SampledFrom([]string{"up", "down", "pgdown", "?", "p", " ", "esc", "enter"})).Draw(t, "keys")...)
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
		{"choice", []string{"?", "esc", "esc"}, "", steps.ErrBack},
		{"choice", []string{"q"}, "", steps.ErrQuit},
		{"checklist", []string{"down", " ", "enter"}, "a b", nil},
		{"review", []string{"down", "enter"}, "a", nil},
		{"review", []string{"right", "enter"}, "b", nil},
		{"text", []string{"q", "p", "enter"}, "node2qp", nil},
		{"text", []string{" ", "x", "enter", "esc"}, "", steps.ErrBack},
	} {
		m, replies := showing(screens()[c.screen], true)
		if press(m, c.keys...); len(replies) == 0 {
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
	if err != nil || answer[0] != "b" || !strings.Contains(out.String(), "not a number from 1 to 2") || !strings.Contains(out.String(), "built with options") {
		t.Error(answer, err, out.String())
	}
	if _, err := front.Ask(t.Context(), screens()["choice"]); !errors.Is(err, ErrNoInput) {
		t.Error(err)
	}
}

func TestPlainTextCanBeEmptiedDespiteItsDefault(t *testing.T) {
	screen := steps.Screen{Kind: steps.Text, Question: steps.Question{Default: []string{"node2"}, Check: func(string) error { return nil }}}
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
	front.Show(steps.Screen{Kind: steps.Progress, Work: steps.Work{Doing: "Looking", Done: -1, Routine: true}})
	front.Show(steps.Screen{Kind: steps.Progress, Work: steps.Work{Doing: "Connecting", Done: -1}})
	front.Show(steps.Screen{Kind: steps.Progress, Work: steps.Work{Doing: "Connecting", Done: -1, Line: "soon"}})
	front.(*plain).lastPrinted = time.Now().Add(-2 * longestSilence)
	front.Show(steps.Screen{Kind: steps.Progress, Work: steps.Work{Doing: "Connecting", Done: -1, Line: "late"}})
	if printed := out.String(); !slices.Equal(strings.Fields(printed)[1:], []string{"Connecting", "late"}) {
		t.Error(printed)
	}
}
