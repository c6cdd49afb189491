package ui

import (
	"time"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/viewport"

	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

const tickInterval = 250 * time.Millisecond

// control is the part of a screen that takes keys. There is one for each kind of screen.
type control interface {
	press(pressed tea.KeyMsg) reaction
	view(t theme, width, height int) []string
	hints() []key.Binding
}

// reaction is what a control made of a key.
type reaction struct {
	used     bool
	answered bool
	answer   []string
}

type reply struct {
	answer []string
	err    error
}

// The messages that the walk sends to the model.
type (
	askMsg struct {
		screen  step.Screen
		replies chan<- reply
	}
	showMsg struct {
		screen step.Screen
		at     time.Time
	}
	lendMsg struct {
		program *host.Interactive
		ended   chan<- error
	}
	passMsg    step.Screen
	refreshMsg step.Screen
	tickMsg    time.Time
)

// sheet is something laid over the screen.
type sheet int

const (
	noSheet sheet = iota
	explanationSheet
	previewSheet
	foundSheet
)

// model is the wizard's state machine. It does no I/O: the walk runs beside it, and sends it screens.
type model struct {
	theme         theme
	width, height int
	interrupt     func()

	screen  step.Screen
	control control
	replies chan<- reply // nil unless the screen awaits an answer
	sheet   sheet
	page    viewport.Model // scrolls what does not fit
	ticking bool
	found   found
}

func newModel(t theme, interrupt func()) *model {
	starting := &work{Work: step.Work{Doing: "Starting", Done: -1}}
	return &model{theme: t, width: 80, height: 24, interrupt: interrupt, control: starting, page: newViewport()}
}

func (*model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		// A serial console reports no size.
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
	case askMsg:
		m.screen, m.control, m.replies = msg.screen, controlFor(msg.screen), msg.replies
		m.found.hidden = m.found.read
		m.open(noSheet)
	case passMsg:
		m.found.screens = append(m.found.screens, step.Screen(msg))
	case refreshMsg:
		if rows, ok := m.control.(*liveTable); ok {
			m.screen = step.Screen(msg)
			rows.update(msg.Table)
		}
		if rows, ok := m.control.(*board); ok {
			m.screen = step.Screen(msg)
			rows.update(msg.Board)
		}
	case showMsg:
		m.show(msg)
		return m, m.tick()
	case tickMsg:
		m.ticking = false
		if busy, ok := m.control.(*work); ok {
			busy.elapsed = time.Time(msg).Sub(busy.started)
			return m, m.tick()
		}
	case lendMsg:
		return m, tea.Exec(msg.program, func(err error) tea.Msg {
			msg.ended <- err
			return nil
		})
	case tea.KeyMsg:
		m.press(msg)
	}
	return m, nil
}

func controlFor(screen step.Screen) control {
	switch screen.Kind {
	case step.Choice:
		return newChoice(screen.Question)
	case step.Checklist:
		return newChecklist(screen.Question)
	case step.Text:
		return newTextField(screen.Question)
	case step.Review:
		return review{newChoice(screen.Question)}
	case step.LiveTable:
		return newLiveTable(screen)
	case step.Dashboard:
		return &board{Board: screen.Board}
	case step.Tree:
		return newTree(screen.Tree)
	default:
		return findings{screen.Last}
	}
}

// show keeps the clock and the log running while one piece of work follows another.
func (m *model) show(msg showMsg) {
	busy, ok := m.control.(*work)
	if !ok || busy.started.IsZero() || msg.screen.Kind != m.screen.Kind {
		busy = &work{started: msg.at, charted: msg.screen.Kind == step.LiveChart}
		m.open(noSheet)
	}
	busy.update(msg.screen.Work)
	m.screen, m.control = msg.screen, busy
}

func (m *model) tick() tea.Cmd {
	if m.ticking {
		return nil
	}
	m.ticking = true
	return tea.Tick(tickInterval, func(now time.Time) tea.Msg { return tickMsg(now) })
}

// open lays a sheet over the screen, or takes it away, and scrolls to the top.
func (m *model) open(s sheet) {
	m.sheet = s
	m.page.GotoTop()
}

func (m *model) press(pressed tea.KeyMsg) {
	if pressed.Type == tea.KeyCtrlC {
		m.stop()
		return
	}
	if m.sheet != noSheet {
		if scrolls(pressed) {
			scroll(&m.page, pressed)
		} else {
			m.open(noSheet)
		}
		return
	}
	reaction := m.control.press(pressed)
	switch {
	case reaction.answered:
		m.answer(reply{answer: reaction.answer})
	case reaction.used:
	case scrolls(pressed):
		scroll(&m.page, pressed)
	case pressed.String() == "?" && m.screen.Explain != "":
		m.open(explanationSheet)
	case pressed.String() == "p" && m.hasPreview():
		m.open(previewSheet)
	case pressed.String() == "f" && len(m.found.screens) > 0:
		m.open(foundSheet)
	case pressed.Type == tea.KeyEsc && m.screen.CanGoBack:
		m.answer(reply{err: step.ErrBack})
	case pressed.String() == "q" && m.replies != nil:
		m.answer(reply{err: step.ErrQuit})
	case pressed.String() == "q":
		m.stop()
	}
}

func (m *model) hasPreview() bool { return len(m.screen.Changes) > 0 }

func (m *model) answer(r reply) {
	if m.replies != nil {
		m.replies <- r
		m.replies, m.found.read = nil, len(m.found.screens)
	}
}

// stop interrupts the walk. The program ends when the walk has tidied up.
func (m *model) stop() {
	if busy, ok := m.control.(*work); ok {
		busy.stopping = true
	}
	m.interrupt()
}
