// Package alarm tells somebody of a fault once, and of its end once.
package alarm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

const (
	// MemoryPath holds which faults each way has told of.
	MemoryPath    = change.StateDir + "/alarms.json"
	memoryVersion = 1
	// LoginPath holds the lines that a login shell shows.
	LoginPath = "/run/rdma-setup-alarm"
)

// Ways says whom to tell. Its zero value is nobody.
type Ways struct {
	Login bool
	// Mail is an address, and Command a program.
	Mail, Command string
}

// The kinds of news, which a command gets as its first argument.
const (
	fault = "fault"
	over  = "over"
	test  = "test"
)

type memory struct {
	Version int `json:"version"`
	// Told holds, for each way, what it has said of each fault, by the fault's code and subject.
	Told map[string]map[string]string `json:"told"`
}

// Test sends a test each way. It leaves its line for a login until the next Tell.
func (w Ways) Test(ctx context.Context, machine *host.Machine) error {
	message := "This is a test of the RDMA alarm on " + machine.Hostname() + "."
	err := w.showAtLogin(machine, message)
	for _, send := range w.senders() {
		err = errors.Join(err, send(ctx, machine, test, message))
	}
	return err
}

// Tell passes on what is new among a look's findings. What a way fails to deliver is tried again the next time.
// The end is told only when no fault is left, since one fault can keep another from being seen.
func (w Ways) Tell(ctx context.Context, machine *host.Machine, findings []check.Finding) error {
	now := map[string]string{}
	for _, f := range findings {
		if f.Severity == check.Fail {
			now[f.Code+" "+f.Subject] = text.Safe(f.Observed)
		}
	}
	err := w.showAtLogin(machine, describe(machine, fault, news(now, nil)))
	if len(w.senders()) == 0 {
		return err
	}
	var kept memory
	if err := change.LoadStored(machine.View, MemoryPath, memoryVersion, &kept); err != nil {
		return err
	}
	told := map[string]map[string]string{}
	for way, send := range w.senders() {
		kind, sentences, after := fault, news(now, kept.Told[way]), maps.Clone(now)
		maps.Copy(after, kept.Told[way])
		if len(now) == 0 {
			kind, sentences, after = over, news(kept.Told[way], nil), nil
		}
		told[way] = after
		if len(sentences) == 0 {
			continue
		}
		if sendErr := send(ctx, machine, kind, describe(machine, kind, sentences)); sendErr != nil {
			told[way], err = kept.Told[way], errors.Join(err, sendErr)
		}
	}
	return errors.Join(err, change.Store(machine, MemoryPath, 0o644, memory{memoryVersion, told}))
}

// news lists the faults of one set that the other lacks.
func news(faults, known map[string]string) (sentences []string) {
	for _, key := range slices.Sorted(maps.Keys(faults)) {
		if known[key] == "" {
			sentences = append(sentences, faults[key])
		}
	}
	return sentences
}

func describe(machine *host.Machine, kind string, sentences []string) string {
	switch {
	case len(sentences) == 0:
		return ""
	case kind == over:
		return "The RDMA fault on " + machine.Hostname() + " is over. It was:\n" + strings.Join(sentences, "\n")
	}
	return "RDMA has a fault on " + machine.Hostname() + ". \"rdma-setup doctor\" says more.\n" + strings.Join(sentences, "\n")
}

func (w Ways) showAtLogin(machine *host.Machine, message string) error {
	switch {
	case !w.Login:
		return nil
	case message == "":
		return machine.Remove(LoginPath)
	}
	return machine.WriteFile(LoginPath, []byte(message+"\n"), 0o644)
}

type sender func(ctx context.Context, machine *host.Machine, kind, message string) error

func (w Ways) senders() map[string]sender {
	senders := map[string]sender{}
	if w.Mail != "" {
		senders["mail"] = w.mail
	}
	if w.Command != "" {
		senders["command"] = w.run
	}
	return senders
}

func (w Ways) mail(ctx context.Context, machine *host.Machine, kind, message string) error {
	subject := map[string]string{fault: "RDMA fault", over: "RDMA fault over", test: "Test of the RDMA alarm"}[kind]
	letter := "To: " + w.Mail + "\nSubject: " + subject + " on " + machine.Hostname() +
		"\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n\n" + message + "\n"
	_, err := host.Output(ctx, machine, host.Command{Args: []string{"sendmail", "-i", "--", w.Mail}, Input: strings.NewReader(letter)})
	return err
}

func (w Ways) run(ctx context.Context, machine *host.Machine, kind, message string) error {
	if err := machine.CheckTrusted(w.Command); err != nil {
		return err
	}
	_, err := host.Output(ctx, machine, host.Command{Args: []string{w.Command, kind, message}})
	return err
}
