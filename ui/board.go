package ui

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/viewport"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps/step"
)

// boardPage is what a dashboard shows.
type boardPage int

const (
	overviewPage boardPage = iota
	detailPage
	eventsPage
)

// board is a dashboard: a row for each thing that is watched, the selected one's charts, and the latest events.
type board struct {
	step.Board
	page   boardPage
	cursor int
	// follows means that the cursor has been moved, and so stays with its row. Until then it stays on top, with the worst.
	follows bool
	pane    viewport.Model // scrolls the page of events or of details
	height  int            // of the rows, as last drawn
}

func (b *board) update(now step.Board) {
	if b.follows && b.cursor < len(b.Rows) {
		value := b.Rows[b.cursor].Value
		if i := slices.IndexFunc(now.Rows, func(row step.BoardRow) bool { return row.Value == value }); i >= 0 {
			b.cursor = i
		}
	}
	b.Board = now
	b.cursor = max(min(b.cursor, len(b.Rows)-1), 0)
}

func (b *board) press(pressed tea.KeyMsg) reaction {
	name := pressed.String()
	by, moves := movement(name, b.height, len(b.Rows)+len(b.Events))
	switch {
	case moves && b.page == overviewPage:
		b.cursor, b.follows = max(min(b.cursor+by, len(b.Rows)-1), 0), true
	case moves:
		scroll(&b.pane, pressed)
	case name == "e" && b.page != eventsPage:
		b.page, b.pane = eventsPage, newViewport()
	case name == "enter" && b.page == overviewPage && len(b.Rows) > 0:
		b.page, b.pane, b.follows = detailPage, newViewport(), true
	case name == "esc" || name == "enter" || name == "e":
		b.page = overviewPage
	default:
		return reaction{}
	}
	return reaction{used: true}
}

func (b *board) hints() []key.Binding {
	if b.page != overviewPage {
		return []key.Binding{hint("esc", "back"), hint("↑↓", "scroll")}
	}
	return []key.Binding{hint("enter", "details"), hintUpDown, hint("e", "events")}
}

func (b *board) view(t theme, width, height int) []string {
	switch {
	case b.page == eventsPage:
		return t.window(&b.pane, append([]string{t.rule("Events, newest first", width)}, t.events(b.Events, width, true)...), width, height, "↑↓")
	case b.page == detailPage && len(b.Rows) > 0:
		detail := b.Rows[b.cursor].Detail()
		spare := height - len(t.page(detail, width, 0)) - 1
		return t.window(&b.pane, t.page(detail, width, min(max(spare, lowestChart+1), tallestChart)), width, height, "↑↓")
	}
	const eventsHeading, leastEvents, mostEvents = 2, 2, 6
	b.height = max(min(len(b.Rows), height-1-eventsHeading-leastEvents), 1)
	lines := t.boardRows(b.Board, b.cursor, b.height, width)
	room := height - len(lines) - eventsHeading
	events := min(max(len(b.Events), 1), leastEvents)
	// The selected row's charts take what room is left, but for the events.
	const chartsHeading = 2
	if chartHeight := min(room-events-chartsHeading, printedChart); len(b.Rows) > 0 && chartHeight >= lowestChart {
		if detail := b.Rows[b.cursor].Detail(); len(detail.Charts) > 0 {
			lines = slices.Concat(lines, []string{"", t.rule(detail.Lead, width)}, t.charts(detail.Charts, width, chartHeight))
			room -= chartHeight + chartsHeading
		}
	}
	shown := b.Events[:min(len(b.Events), max(min(room, mostEvents), 1))]
	return slices.Concat(lines, []string{"", t.rule("Events", width)}, t.events(shown, width, false))
}

// rule is a heading in a line across the screen.
func (t theme) rule(title string, width int) string {
	title = clip(title, width-6)
	return t.faint.Render("── ") + t.strong.Render(title) + t.faint.Render(" "+strings.Repeat("─", max(width-ansi.StringWidth(title)-4, 0)))
}

func (t theme) events(events []step.Fact, width int, whole bool) (lines []string) {
	for _, event := range events {
		prefix := "  " + t.symbol(event.Mark) + " " + t.faint.Render(event.Cells[0]) + "  "
		if whole {
			lines = append(lines, hang(prefix, event.Cells[1], width, t.renderer.NewStyle())...)
		} else {
			lines = append(lines, prefix+clip(event.Cells[1], width-ansi.StringWidth(prefix)))
		}
	}
	if len(lines) == 0 {
		return []string{t.faint.Render("  Nothing has happened yet.")}
	}
	return lines
}

// boardRows draws the heading, and so many rows around the cursor. A negative cursor is none.
func (t theme) boardRows(content step.Board, cursor, height, width int) []string {
	const indent, rateWidth, shareWidth, leastNote, longestHistory = 4, 9, 5, 14, 40
	rows := [][]string{content.Columns}
	for _, row := range content.Rows {
		rows = append(rows, row.Cells[:min(len(row.Cells), len(content.Columns))])
	}
	widths := columnWidths(rows, width/4)
	// The last two columns are rates. They keep one width, so that the table stands still.
	cells := func(texts []string) (line string) {
		for i, columnWidth := range widths {
			cell := clip(append(slices.Clone(texts), make([]string, len(widths))...)[i], max(columnWidth, rateWidth))
			if i >= len(widths)-2 {
				line += strings.Repeat(" ", max(rateWidth-ansi.StringWidth(cell), 0)) + cell + " "
			} else {
				line += pad(clip(cell, columnWidth), columnWidth+1)
			}
		}
		return line
	}
	hasShare := slices.ContainsFunc(content.Rows, func(row step.BoardRow) bool { return row.Share >= 0 })
	heading := strings.Repeat(" ", indent) + cells(content.Columns)
	if hasShare {
		heading += "Link "
	}
	rest := width - ansi.StringWidth(heading)
	// The graph and the note share what is left, and on a narrow screen the graph comes first.
	graph := max(min(rest-leastNote, rest/2, longestHistory), len("History"))
	if cursor < 0 || graph+2 > rest {
		graph = 0
	}
	heading += pad(" History"[:min(graph, 1)*len(" History")], graph+1) + " Now"
	from := max(min(cursor-height/2, len(content.Rows)-height), 0)
	if len(content.Rows) > height {
		heading = spread(heading, fmt.Sprintf("%d/%d", cursor+1, len(content.Rows)), width)
	}
	lines := []string{t.faint.Render(heading)}
	for i := from; i < min(from+height, len(content.Rows)); i++ {
		row := content.Rows[i]
		line := "  " + t.symbol(row.Mark) + " " + cells(row.Cells)
		if i == cursor {
			line = t.accent.Bold(true).Render("▸ ") + t.symbol(row.Mark) + " " + t.strong.Render(cells(row.Cells))
		}
		if row.Share >= 0 {
			line += fmt.Sprintf("%3.0f%% ", min(row.Share, 9.99)*100)
		} else if hasShare {
			line += strings.Repeat(" ", shareWidth)
		}
		style := t.faint
		if row.Mark == step.Caution || row.Mark == step.Bad {
			style = t.caution
		}
		lines = append(lines, line+" "+t.sparkline(row.History, graph)+" "+style.Render(clip(row.Note, rest-graph-2)))
	}
	return lines
}

// sparkline draws the latest shares that fit, with the newest on the right. An idle moment is a faint line, and an unknown one a gap.
func (t theme) sparkline(shares []float64, width int) string {
	const idle = 0.002
	levels := []rune("▁▂▃▄▅▆▇█")
	if !t.unicode {
		levels = []rune("..::==##")
	}
	shares = shares[max(len(shares)-width, 0):]
	line := strings.Repeat(" ", width-len(shares))
	for len(shares) > 0 {
		isBusy, run := shares[0] > idle, ""
		for ; len(shares) > 0 && shares[0] > idle == isBusy; shares = shares[1:] {
			switch {
			case shares[0] < 0:
				run += " "
			case !isBusy:
				run += "_"
			default:
				run += string(levels[int(math.Min(shares[0]*float64(len(levels)), float64(len(levels)-1)))])
			}
		}
		if isBusy {
			line += t.accent.Render(run)
		} else {
			line += t.faint.Render(run)
		}
	}
	return line
}

// PrintBoard writes a dashboard's one moment. It fails when nobody reads any more.
func PrintBoard(out io.Writer, screen step.Screen) error {
	p := newPrinter(out)
	const widest = 200
	lines := p.theme.lead(screen, p.width)
	if rows := screen.Board.Rows; len(rows) > 0 {
		lines = stack(lines, p.theme.boardRows(screen.Board, -1, len(rows), widest))
	}
	if len(screen.Board.Events) > 0 {
		lines = stack(lines, p.theme.events(screen.Board.Events, p.width, true))
	}
	p.lines(lines...)
	_, err := fmt.Fprintln(out)
	return err
}
