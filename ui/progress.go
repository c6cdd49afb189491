package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/viewport"

	"github.com/charmbracelet/bubbles/progress"
	"github.com/charmbracelet/bubbles/spinner"
	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/steps/step"
)

const logLimit = 5000

// work shows something long-running: a bar, the time so far and, unless a chart has the room, its log.
type work struct {
	step.Work
	charted bool
	started time.Time
	elapsed time.Duration
	log     []string
	// history is the whole log, frozen while the user scrolls through it. It is nil while the end is followed.
	history             *viewport.Model
	logWidth, logHeight int // as last drawn
	stopping            bool
}

func (w *work) update(news step.Work) {
	w.Work = news
	if news.Line == "" {
		return
	}
	w.log = append(w.log[max(len(w.log)-logLimit, 0):], news.Line)
}

func (w *work) press(pressed tea.KeyMsg) reaction {
	if pressed.Type == tea.KeyEsc && w.Cancel != nil {
		w.stopping = true
		w.Cancel()
	}
	if scrolls(pressed) {
		w.scrollLog(pressed)
	}
	return reaction{used: pressed.String() != "q" && pressed.String() != "?"}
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
		bar := progress.New(progress.WithSolidFill(accentColour.ANSI256), progress.WithWidth(width-7),
			progress.WithColorProfile(t.renderer.ColorProfile()))
		bar.EmptyColor = "8"
		lines = stack(lines, []string{spread(bar.ViewAs(w.Done), clock, width)})
	case w.charted:
		lines = []string{spin + clock}
	default:
		lines = append(lines, "  "+clock)
	}
	if w.stopping {
		lines = stack(lines, hang(t.symbol(step.Caution)+" ",
			"Stopping. A package manager is never cut off halfway, so this may take a moment.", width, t.strong))
	}
	if w.charted {
		return lines
	}
	return stack(lines, w.logView(t, width, height-len(lines)-1))
}

func (w *work) scrollLog(pressed tea.KeyMsg) {
	if w.history == nil {
		w.history = new(w.pane(w.log))
	}
	scroll(w.history, pressed)
	if w.history.AtBottom() {
		w.history = nil
	}
}

// pane shows the end of some lines of the log.
func (w *work) pane(lines []string) viewport.Model {
	clipped := make([]string, len(lines))
	for i, line := range lines {
		clipped[i] = "│ " + clip(line, w.logWidth-2)
	}
	pane := newViewport()
	pane.Width, pane.Height = w.logWidth, min(w.logHeight, len(lines))
	pane.SetContent(strings.Join(clipped, "\n"))
	pane.GotoBottom()
	return pane
}

func (w *work) logView(t theme, width, height int) []string {
	w.logWidth, w.logHeight = width, max(height, 0)
	if w.logHeight == 0 || len(w.log) == 0 {
		return nil
	}
	// Only the lines that show are laid out, since a build prints thousands.
	pane := w.pane(w.log[max(len(w.log)-height, 0):])
	if w.history != nil {
		w.history.Width, w.history.Height = pane.Width, pane.Height
		pane = *w.history
	}
	var lines []string
	for line := range strings.SplitSeq(pane.View(), "\n") {
		lines = append(lines, t.faint.Render(strings.TrimRight(line, " ")))
	}
	return lines
}

func (w *work) hints() []key.Binding {
	var hints []key.Binding
	if len(w.log) > 0 && !w.charted {
		hints = append(hints, hint("↑↓", "scroll the log"))
	}
	if w.Cancel != nil {
		hints = append(hints, hint("esc", "stop"))
	}
	return hints
}
