package ui

import (
	"fmt"
	"time"

	"github.com/charmbracelet/bubbles/progress"
	"github.com/charmbracelet/bubbles/spinner"
	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/steps"
)

const logLimit = 5000

// work shows something long-running: a bar, the time so far and, unless a chart has the room, its log.
type work struct {
	steps.Work
	charted  bool
	started  time.Time
	elapsed  time.Duration
	log      []string
	back     int // how far the log is scrolled from its end
	stopping bool
}

func (w *work) update(news steps.Work) {
	w.Work = news
	if news.Line == "" {
		return
	}
	w.log = append(w.log[max(len(w.log)-logLimit, 0):], news.Line)
	if w.back > 0 {
		w.back++
	}
}

func (w *work) press(key tea.KeyMsg) reaction {
	if key.Type == tea.KeyEsc && w.Cancel != nil {
		w.stopping = true
		w.Cancel()
	}
	if lines, ok := scrollKeys[key.String()]; ok {
		w.back = max(w.back-lines, 0)
	}
	return reaction{used: key.String() != "q" && key.String() != "?"}
}

func (w *work) view(t theme, width, height int) []string {
	clock := t.faint.Render(fmt.Sprintf("%d:%02d", int(w.elapsed.Minutes()), int(w.elapsed.Seconds())%60))
	frames := spinner.Line.Frames
	if t.unicode {
		frames = spinner.MiniDot.Frames
	}
	spin := t.accent.Render(frames[int(w.elapsed/tickInterval)%len(frames)]) + " "
	var lines []string
	if !w.charted {
		lines = hang(spin, w.Doing, width, t.strong)
	}
	switch {
	case w.Done >= 0:
		bar := progress.New(progress.WithSolidFill(accentColour.ANSI256), progress.WithWidth(width-7), progress.WithColorProfile(t.renderer.ColorProfile()))
		bar.EmptyColor = "8"
		lines = stack(lines, []string{spread(bar.ViewAs(w.Done), clock, width)})
	case w.charted:
		lines = []string{spin + clock}
	default:
		lines = append(lines, "  "+clock)
	}
	if w.stopping {
		lines = stack(lines, hang(t.symbol(steps.Caution)+" ", "Stopping. A package manager is never cut off halfway, so this may take a moment.", width, t.strong))
	}
	if w.charted {
		return lines
	}
	return stack(lines, w.logView(t, width, height-len(lines)-1))
}

func (w *work) logView(t theme, width, height int) []string {
	height = max(height, 0)
	w.back = min(w.back, max(len(w.log)-height, 0))
	end := len(w.log) - w.back
	var lines []string
	for _, line := range w.log[max(end-height, 0):end] {
		lines = append(lines, t.faint.Render("│ "+clip(line, width-2)))
	}
	return lines
}

func (w *work) hints() []string {
	var hints []string
	if len(w.log) > 0 && !w.charted {
		hints = append(hints, "↑↓ scroll the log")
	}
	if w.Cancel != nil {
		hints = append(hints, "esc stop")
	}
	return hints
}
