package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps"
)

const (
	widestText   = 120 // longer lines are hard to read
	tallestChart = 20
	lowestChart  = 6
	printedChart = 11
)

func (m *model) View() string {
	width := min(m.width-2, widestText)
	header := m.theme.header(m.screen.Frame, width)
	room := max(m.height-len(header)-3, 1)
	body := m.body(width, room)
	body = append(body, make([]string, max(room-len(body), 0))...)[:room]
	lines := slices.Concat(header, []string{""}, body, []string{"", m.theme.footer(m.hints(), width)})
	for i, line := range lines {
		lines[i] = strings.TrimRight(" "+ansi.Truncate(line, max(m.width-1, 0), "…"), " ")
	}
	return m.theme.finish(strings.Join(lines[:min(len(lines), m.height)], "\n"))
}

// body keeps the controls in sight, and scrolls the page above them.
func (m *model) body(width, room int) []string {
	switch m.sheet {
	case explanationSheet:
		return m.window(stack(m.theme.commands(m.screen.Repeat, width), wrap(m.screen.Explain, width)), room, "↑↓")
	case previewSheet:
		return m.window(m.theme.changes(m.screen.Changes, width), room, "↑↓")
	case noSheet:
	}
	page := m.theme.page(m.screen, width, 0)
	controls := m.control.view(m.theme, width, max(room-len(stack(page, []string{""}))+1, room/2))
	if len(controls) > 0 {
		room -= len(controls) + 1
	}
	if spare := room - len(page) - 1; len(m.screen.Charts) > 0 {
		page = m.theme.page(m.screen, width, min(max(spare, lowestChart), tallestChart))
	}
	keys := "↑↓"
	if m.screen.Kind != steps.Findings && m.screen.Kind != steps.Review {
		keys = "PgUp/PgDn"
	}
	return stack(m.window(page, room, keys), controls)
}

// window shows the part of a page that fits, and says that there is more.
func (m *model) window(page []string, room int, keys string) []string {
	if len(page) <= max(room, 0) {
		m.scroll = 0
		return page
	}
	shown := max(room-1, 1)
	m.scroll = max(min(m.scroll, len(page)-shown), 0)
	more := fmt.Sprintf("── %d more below · %s scroll ──", len(page)-shown-m.scroll, keys)
	if m.scroll+shown >= len(page) {
		more = "── end · " + keys + " scroll ──"
	}
	return append(page[m.scroll:m.scroll+shown], m.theme.caution.Render(more))
}

func (m *model) hints() []string {
	if m.sheet != noSheet {
		return []string{"esc close"}
	}
	hints := m.control.hints()
	if len(m.screen.Repeat) > 0 {
		hints = append(hints, "? commands")
	} else if m.screen.Explain != "" {
		hints = append(hints, "? explain")
	}
	switch {
	case m.screen.Kind == steps.Text || !m.hasPreview():
	case m.screen.Last:
		hints = append(hints, "p what changed")
	default:
		hints = append(hints, "p preview")
	}
	if _, busy := m.control.(*work); m.screen.CanGoBack && !busy {
		hints = append(hints, "esc back")
	}
	if m.screen.Kind == steps.Text {
		return append(hints, "ctrl+c quit")
	}
	return append(hints, "q quit")
}
