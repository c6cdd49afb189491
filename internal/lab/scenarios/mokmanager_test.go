//go:build lab

package scenarios

import (
	"strings"
	"time"
)

// enrolKey reboots into shim's MokManager, and follows the wizard's guide there, on the serial console.
func (n node) enrolKey(password string) {
	n.t.Helper()
	if err := n.ShutDown(n.t.Context()); err != nil {
		n.t.Fatal(err)
	}
	if err := n.SwitchOn(); err != nil {
		n.t.Fatal(err)
	}
	const down, enter = "\x1b[B", "\r"
	read := 0
	for _, turn := range []struct {
		prompt string
		keys   []string
	}{
		{"Press any key to perform MOK management", []string{enter}},
		{"Enroll MOK", []string{down, enter}},
		{"View key", []string{down, enter}},
		{"Enroll the key(s)?", []string{down, enter}},
		{"Password:", append(strings.Split(password, ""), enter)},
		{"Reboot", []string{enter}},
	} {
		for start := time.Now(); !strings.Contains(n.Console()[read:], turn.prompt); time.Sleep(100 * time.Millisecond) {
			if time.Since(start) > 5*time.Minute {
				n.t.Fatalf("the console did not show %q:\n%q", turn.prompt, n.Console()[read:])
			}
		}
		for _, key := range turn.keys {
			time.Sleep(500 * time.Millisecond) // the firmware's serial driver drops keys that come faster
			read = len(n.Console())
			if err := n.Type(key); err != nil {
				n.t.Fatal(err)
			}
		}
	}
	time.Sleep(2 * time.Second)
	n.CutPower()
	if err := n.PowerOn(n.t.Context()); err != nil {
		n.t.Fatal(err)
	}
}
