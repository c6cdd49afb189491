//go:build lab

package scenarios

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/host"
)

const patience = 30 * time.Minute

// terminal is a program on an 80×24 pseudo-terminal, which tmux keeps for us to read.
type terminal struct {
	t       *testing.T
	socket  string
	presses int
}

func open(t *testing.T, args ...string) *terminal {
	t.Helper()
	term := &terminal{t: t, socket: filepath.Join(t.TempDir(), "tmux")}
	term.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24",
		host.Quote(args)+`; echo "exit status $?"; exec sleep 3600`)
	t.Cleanup(term.hangUp)
	return term
}

// terminal runs a shell command line on the guest.
func (n node) terminal(script string) *terminal {
	return open(n.t, n.Terminal("env", "LANG=C.UTF-8", "TERM=xterm", "sh", "-c", script).Args...)
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	output, err := exec.Command("tmux", append([]string{"-S", term.socket}, args...)...).CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %v: %v: %s", args, err, output)
	}
	return string(output)
}

func (term *terminal) hangUp() { _ = exec.Command("tmux", "-S", term.socket, "kill-server").Run() }

func (term *terminal) screen() string { return term.tmux("capture-pane", "-p") }

func (term *terminal) press(keys ...string) {
	term.presses += len(keys)
	term.tmux(append([]string{"send-keys"}, keys...)...)
}

// await returns the first screen that matches. It gives up when the program ends.
func (term *terminal) await(pattern string) string {
	term.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		screen := term.screen()
		if wanted.MatchString(screen) {
			return screen
		}
		if strings.Contains(screen, "exit status") || time.Since(start) > patience {
			term.t.Fatalf("waiting for %s:\n%s", pattern, screen)
		}
	}
}

var asking = regexp.MustCompile(`(?m)^ enter .*quit$`)

// enterUntil presses Enter at every screen that asks, until one matches. A failure's screen ends the test, as does one that Enter does not leave.
func (term *terminal) enterUntil(pattern string) string {
	term.t.Helper()
	for last := ""; ; {
		term.await(asking.String() + "|" + pattern)
		time.Sleep(400 * time.Millisecond) // a slow guest draws a screen in pieces
		screen := term.screen()
		if matched, _ := regexp.MatchString(pattern, screen); matched {
			term.t.Log("\n" + screen)
			return screen
		}
		if !asking.MatchString(screen) {
			continue
		}
		if strings.Contains(screen, "Try again") || screen == last {
			term.t.Fatalf("a step failed:\n%s", screen)
		}
		term.t.Log("\n" + screen)
		last = screen
		term.enter()
	}
}

// enter presses some keys and Enter, and waits until the screen has moved on.
func (term *terminal) enter(keys ...string) {
	term.t.Helper()
	for _, key := range keys {
		term.press(key)
		time.Sleep(300 * time.Millisecond)
	}
	before := term.screen()
	term.press("Enter")
	for start := time.Now(); term.screen() == before && time.Since(start) < time.Minute; {
		time.Sleep(100 * time.Millisecond)
	}
}

// choose moves to the option with the given label, and takes it.
func (term *terminal) choose(label string) {
	term.t.Helper()
	term.moveTo(label)
	term.enter()
}

func (term *terminal) moveTo(label string) {
	term.t.Helper()
	cursor := regexp.MustCompile(`▸ (\[.\] |\[ )?` + regexp.QuoteMeta(label))
	// A list does not wrap, and its cursor may start below the option.
	for _, key := range []string{"Tab", "BTab"} {
		for range 20 {
			if cursor.MatchString(term.screen()) {
				return
			}
			term.press(key)
			time.Sleep(700 * time.Millisecond)
		}
	}
	term.t.Fatalf("no option %q:\n%s", label, term.screen())
}
