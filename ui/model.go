package ui

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/internal/system/host"
	"rdma-setup/steps"
)

const tickInterval = 250 * time.Millisecond

// control is the part of a screen that takes keys. There is one for each kind of screen.
type control interface {
	press(key tea.KeyMsg) reaction
	view(t theme, width, height int) []string
	hints() []string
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
		screen  steps.Screen
		replies chan<- reply
	}
	showMsg struct {
		screen steps.Screen
		at     time.Time
	}
	lendMsg struct {
		program *host.Interactive
		ended   chan<- error
	}
	tickMsg time.Time
)

// sheet is something laid over the screen.
type sheet int

const (
	noSheet sheet = iota
	explanationSheet
	previewSheet
)

// model is the wizard's state machine. It does no I/O: the walk runs beside it, and sends it screens.
type model struct {
	theme         theme
	width, height int
	interrupt     func()

	screen  steps.Screen
	control control
	replies chan<- reply // nil unless the screen awaits an answer
	sheet   sheet
	scroll  int
	ticking bool
}

func newModel(t theme, interrupt func()) *model {
	return &model{theme: t, width: 80, height: 24, interrupt: interrupt, control: &work{Work: steps.Work{Doing: "Starting", Done: -1}}}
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
		m.screen, m.control, m.replies, m.sheet, m.scroll = msg.screen, controlFor(msg.screen), msg.replies, noSheet, 0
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

func controlFor(screen steps.Screen) control {
	switch screen.Kind {
	case steps.Choice:
		return newChoice(screen.Question)
	case steps.Checklist:
		return newChecklist(screen.Question)
	case steps.Text:
		return newTextField(screen.Question)
	case steps.Review:
		return review{newChoice(screen.Question)}
	default:
		return findings{screen.Last}
	}
}

// show keeps the clock and the log running while one piece of work follows another.
func (m *model) show(msg showMsg) {
	busy, ok := m.control.(*work)
	if !ok || busy.started.IsZero() || msg.screen.Kind != m.screen.Kind {
		busy = &work{started: msg.at, charted: msg.screen.Kind == steps.LiveChart}
		m.sheet, m.scroll = noSheet, 0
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

var scrollKeys = map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -10, "pgdown": 10, "home": -logLimit, "end": logLimit}

func (m *model) press(key tea.KeyMsg) {
	if key.Type == tea.KeyCtrlC {
		m.stop()
		return
	}
	lines, scrolls := scrollKeys[key.String()]
	if m.sheet != noSheet {
		if m.scroll += lines; !scrolls {
			m.sheet, m.scroll = noSheet, 0
		}
		return
	}
	switch reaction := m.control.press(key); {
	case reaction.answered:
		m.answer(reply{answer: reaction.answer})
	case reaction.used:
	case scrolls:
		m.scroll += lines
	case key.String() == "?" && m.screen.Explain != "":
		m.sheet, m.scroll = explanationSheet, 0
	case key.String() == "p" && m.hasPreview():
		m.sheet, m.scroll = previewSheet, 0
	case key.Type == tea.KeyEsc && m.screen.CanGoBack:
		m.answer(reply{err: steps.ErrBack})
	case key.String() == "q" && m.replies != nil:
		m.answer(reply{err: steps.ErrQuit})
	case key.String() == "q":
		m.stop()
	}
}

func (m *model) hasPreview() bool { return len(m.screen.Changes) > 0 && m.screen.Kind != steps.Review }

func (m *model) answer(r reply) {
	if m.replies != nil {
		m.replies <- r
		m.replies = nil
	}
}

// stop interrupts the walk. The program ends when the walk has tidied up.
func (m *model) stop() {
	if busy, ok := m.control.(*work); ok {
		busy.stopping = true
	}
	m.interrupt()
}
