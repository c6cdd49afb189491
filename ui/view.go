package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/viewport"

	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps/step"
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
	if _, busy := m.control.(*work); m.sheet == noSheet && !busy {
		latest := m.found.latest(m.theme, width, room-len(body)-1)
		body = slices.Concat(body, make([]string, max(room-len(body)-len(latest), 0)), latest)
	}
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
		return m.theme.window(&m.page, stack(m.theme.commands(m.screen.Repeat, width), wrap(m.screen.Explain, width)), width, room, "↑↓")
	case previewSheet:
		return m.theme.window(&m.page, m.theme.changes(m.screen.Changes, width), width, room, "↑↓")
	case foundSheet:
		return m.theme.window(&m.page, m.found.all(m.theme, width), width, room, "↑↓")
	case noSheet:
	}
	page := m.theme.page(m.screen, width, 0)
	least := room / 2
	if m.screen.Kind == step.Checklist || m.screen.Kind == step.Choice {
		const listLines, pageLines = 9, 4
		least = max(least, min(listLines, room-pageLines))
	}
	controls := m.control.view(m.theme, width, max(room-len(stack(page, []string{""}))+1, least))
	if len(controls) > 0 {
		room -= len(controls) + 1
	}
	if spare := room - len(page) - 1; len(m.screen.Charts) > 0 {
		page = m.theme.page(m.screen, width, min(max(spare, lowestChart), tallestChart))
	}
	keys := "↑↓"
	if m.screen.Kind != step.Findings && m.screen.Kind != step.Review {
		keys = "PgUp/PgDn"
	}
	return stack(m.theme.window(&m.page, page, width, room, keys), controls)
}

// window shows the part of a page that fits, and says that there is more.
func (t theme) window(pane *viewport.Model, page []string, width, room int, keys string) []string {
	if len(page) <= max(room, 0) {
		pane.SetContent("")
		return page
	}
	pane.Width, pane.Height = max(width, 1), max(room-1, 1)
	pane.SetContent(strings.Join(page, "\n"))
	pane.SetYOffset(pane.YOffset) // a larger terminal may have left it past the end
	more := fmt.Sprintf("── %d more below · %s scroll ──", len(page)-pane.Height-pane.YOffset, keys)
	if pane.AtBottom() {
		more = "── end · " + keys + " scroll ──"
	}
	return append(strings.Split(pane.View(), "\n"), t.caution.Render(more))
}

func (m *model) hints() []key.Binding {
	if m.sheet != noSheet {
		return []key.Binding{hint("esc", "close")}
	}
	hints := m.control.hints()
	if len(m.screen.Repeat) > 0 {
		hints = append(hints, hint("?", "commands"))
	} else if m.screen.Explain != "" {
		hints = append(hints, hint("?", "explain"))
	}
	switch {
	case m.screen.Kind == step.Text || !m.hasPreview():
	case m.screen.Last:
		hints = append(hints, hint("p", "what changed"))
	case m.screen.Kind == step.Review:
		hints = append(hints, hint("p", "details"))
	default:
		hints = append(hints, hintPreview)
	}
	if _, busy := m.control.(*work); len(m.found.screens) > 0 && !busy && m.screen.Kind != step.Text && m.screen.Kind != step.LiveTable {
		hints = append(hints, hint("f", "found"))
	}
	if _, busy := m.control.(*work); m.screen.CanGoBack && !busy {
		hints = append(hints, hintBack)
	}
	if t, ok := m.control.(*tree); m.screen.Kind == step.Text || ok && t.search.Focused() {
		return append(hints, hint("ctrl+c", "quit"))
	}
	return append(hints, hint("q", "quit"))
}
