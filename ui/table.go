package ui

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/table"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps/step"
)

// liveTable selects one of some rows that may change while they are shown.
type liveTable struct {
	step.Table
	prompt string
	cursor int
	height int // in rows, as last drawn
}

func newLiveTable(screen step.Screen) *liveTable {
	l := &liveTable{Table: screen.Table, prompt: screen.Question.Prompt}
	l.selectValue(step.First(screen.Question.Default))
	return l
}

// selectValue moves the cursor to a row. If no row has the value, the cursor keeps its place.
func (l *liveTable) selectValue(value string) {
	if i := slices.IndexFunc(l.Rows, func(row step.Row) bool { return row.Value == value }); i >= 0 {
		l.cursor = i
	}
	l.move(0)
}

func (l *liveTable) move(rows int) { l.cursor = max(min(l.cursor+rows, len(l.Rows)-1), 0) }

// selected is the value under the cursor, or "" in an empty table.
func (l *liveTable) selected() string {
	if len(l.Rows) == 0 {
		return ""
	}
	return l.Rows[l.cursor].Value
}

func (l *liveTable) update(now step.Table) {
	value := l.selected()
	l.Table = now
	l.selectValue(value)
}

func (l *liveTable) press(pressed tea.KeyMsg) reaction {
	name := pressed.String()
	if slices.ContainsFunc(l.Shortcuts, func(s step.Shortcut) bool { return s.Key == name }) {
		return reaction{answered: true, answer: []string{l.selected(), name}}
	}
	if name == "enter" {
		return reaction{used: true, answered: len(l.Rows) > 0, answer: []string{l.selected()}}
	}
	rows, moves := movement(name, l.height, len(l.Rows))
	l.move(rows)
	return reaction{used: moves}
}

func (l *liveTable) view(t theme, width, height int) []string {
	var prompt, position, detail []string
	if len(l.Rows) > 0 && l.Rows[l.cursor].Detail != "" {
		detail = []string{clip(l.Rows[l.cursor].Detail, width)}
	}
	if l.legend() != "" {
		detail = append(detail, t.faint.Render(clip(l.legend(), width)))
	}
	if len(detail) > 0 {
		height -= len(detail) + 1
	}
	if l.prompt != "" {
		prompt = wrap(l.prompt, width)
		height -= len(prompt) + 1
	}
	const heading = 1
	l.height = max(len(l.Rows), 1)
	if heading+l.height > height {
		position = []string{t.faint.Render(fmt.Sprintf("  ↑↓ %d of %d", l.cursor+1, len(l.Rows)))}
		l.height = max(height-heading-len(position), 1)
	}
	labels := make([]string, len(l.Rows))
	if len(labels) > 0 {
		labels[l.cursor] = "▸"
	}
	grid := t.table(l.Table, labels, width, l.height)
	grid.MoveDown(l.cursor)
	return stack(prompt, append(strings.Split(grid.View(), "\n"), position...), detail)
}

func (l *liveTable) hints() []key.Binding {
	if l.legend() != "" {
		return []key.Binding{hint("enter", "go on"), hintUpDown}
	}
	hints := []key.Binding{hintChoose, hintUpDown}
	for _, shortcut := range l.Shortcuts {
		hints = append(hints, hint(shortcut.Key, shortcut.Help))
	}
	return hints
}

// legend explains the shortcuts under the table, where there are more than the bottom line has room for.
func (l *liveTable) legend() string {
	const mostHints = 2
	if len(l.Shortcuts) <= mostHints {
		return ""
	}
	var keys []string
	for _, shortcut := range l.Shortcuts {
		keys = append(keys, shortcut.Key+" "+shortcut.Help)
	}
	return "To change it: " + strings.Join(keys, " · ")
}

// table lays rows out after their labels and marks, and shows so many of them. The last column takes what width is left.
func (t theme) table(content step.Table, labels []string, width, height int) table.Model {
	const gap = 2
	titles := append([]string{" "}, content.Columns...)
	rows, all := make([]table.Row, len(content.Rows)), [][]string{titles}
	for i, row := range content.Rows {
		rows[i] = table.Row{pad(labels[i], 1) + " " + ansi.Strip(t.symbol(row.Mark))}
		for _, cell := range row.Cells[:min(len(row.Cells), len(content.Columns))] {
			rows[i] = append(rows[i], clip(cell, width))
		}
		all = append(all, rows[i])
	}
	var columns []table.Column
	room := width + 1 - gap // a column brings its gap, and the screen has a margin of one
	for i, wanted := range columnWidths(all, width) {
		columns = append(columns, table.Column{Title: titles[i], Width: max(min(wanted, room), 0)})
		room -= columns[i].Width + gap
	}
	styles := table.Styles{Header: t.faint.PaddingRight(gap), Cell: t.renderer.NewStyle().PaddingRight(gap), Selected: t.accent.Bold(true)}
	grid := table.New(table.WithColumns(columns), table.WithRows(rows), table.WithStyles(styles), table.WithWidth(width))
	grid.SetHeight(height + 1)
	return grid
}

// numberedTable is a table for the fronts that print line by line.
func (t theme) numberedTable(content step.Table, width int) []string {
	var labels []string
	for i := range content.Rows {
		labels = append(labels, fmt.Sprintf("%3d)", i+1))
	}
	return strings.Split(ansi.Strip(t.table(content, labels, width, max(len(labels), 1)).View()), "\n")
}

// PrintTable writes a whole table, however wide. A column that is empty in every row is left out,
// and the last cell of a short row runs on over the rest.
func PrintTable(out io.Writer, content step.Table) {
	p := newPrinter(out)
	measured := [][]string{make([]string, len(content.Columns))}
	for _, row := range content.Rows {
		if len(row.Cells) < len(content.Columns) {
			row.Cells = row.Cells[:max(len(row.Cells)-1, 0)]
		}
		measured = append(measured, row.Cells)
	}
	widths := columnWidths(measured, math.MaxInt)
	for i, title := range content.Columns {
		if widths[i] > 0 {
			widths[i] = max(widths[i], ansi.StringWidth(title))
		}
	}
	line := func(cells []string) string {
		var padded []string
		for i, cell := range cells {
			if widths[i] > 0 || i == len(cells)-1 && len(cells) < len(widths) {
				padded = append(padded, pad(oneLine(cell), widths[i]))
			}
		}
		return strings.TrimRight(strings.Join(padded, "  "), " ")
	}
	p.lines("  " + p.theme.faint.Render(line(content.Columns)))
	for _, row := range content.Rows {
		p.lines(pad(p.theme.symbol(row.Mark), 1) + " " + line(row.Cells))
	}
	p.lines("")
}
