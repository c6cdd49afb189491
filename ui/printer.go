package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"rdma-setup/steps/step"
)

// longestSilence is how long work may go on without a sign of life.
const longestSilence = 20 * time.Second

// printer writes screens as lines that scroll by, without moving the cursor.
type printer struct {
	out   io.Writer
	theme theme
	width int

	heading, doing string
	tenths         int // of the current work that were last reported
	lastPrinted    time.Time
}

func newPrinter(out io.Writer) *printer {
	p := &printer{out: out, theme: newTheme(out, Unicode()), width: 79}
	p.theme.inFull = true
	if file, ok := out.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 20 {
			p.width = min(columns-1, widestText)
		}
	}
	return p
}

// Print writes one screen's content.
func Print(out io.Writer, screen step.Screen) { newPrinter(out).page(screen) }

// lines drops write errors: a closed terminal must not stop a change halfway.
func (p *printer) lines(lines ...string) {
	p.lastPrinted = time.Now()
	for _, line := range lines {
		_, _ = fmt.Fprintln(p.out, strings.TrimRight(p.theme.finish(line), " "))
	}
}

// enter prints a heading when the walk has reached another step.
func (p *printer) enter(frame step.Frame) {
	if len(frame.Trail) == 0 {
		return
	}
	heading := "Summary"
	if frame.Current < len(frame.Trail) {
		heading = fmt.Sprintf("%d/%d %s", frame.Current+1, len(frame.Trail), frame.Trail[frame.Current].Title)
	}
	if frame.Banner != "" {
		heading += " [" + frame.Banner + "]"
	}
	if heading != p.heading {
		p.heading = heading
		p.lines(p.theme.accent.Bold(true).Render("── "+heading+" "+strings.Repeat("─", max(p.width-len(heading)-4, 0))), "")
	}
}

func (p *printer) page(screen step.Screen) {
	if p.doing != "" {
		p.lines("")
	}
	p.doing = ""
	chartHeight := 0
	if screen.Last {
		chartHeight = printedChart
	}
	page := stack(p.theme.page(screen, p.width, chartHeight), p.theme.commands(screen.Repeat, p.width))
	if len(page) > 0 {
		p.lines(append(page, "")...)
	}
}

// Show reports each new piece of work, each tenth of a long one, and each live reading.
func (p *printer) Show(screen step.Screen) {
	work := screen.Work
	if work.Routine {
		return
	}
	p.enter(screen.Frame)
	tenths := int(work.Done * 10)
	switch {
	case work.Doing != p.doing:
		p.doing, p.tenths = work.Doing, tenths
		p.lines(hang("· ", work.Doing, p.width, p.theme.renderer.NewStyle())...)
		for _, note := range screen.Notes {
			p.lines(hang("  ", note, p.width, p.theme.faint)...)
		}
	case screen.Kind == step.Progress && tenths > p.tenths:
		p.tenths = tenths
		p.lines(fmt.Sprintf("  %d%%", tenths*10))
	case screen.Kind == step.Progress && work.Line != "" && time.Since(p.lastPrinted) > longestSilence:
		p.lines("  " + p.theme.faint.Render(clip(work.Line, p.width-2)))
	}
	if screen.Kind == step.LiveChart && work.Line != "" {
		p.lines("  " + clip(work.Line, p.width))
	}
}
