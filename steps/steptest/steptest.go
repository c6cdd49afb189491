// Package steptest holds what the tests of several steps share: constructed machines, and a user who answers screens.
package steptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// User presses Enter on every screen, except where a reply is waiting for a screen that says its key.
type User struct {
	Replies map[string]any // a value to answer with, or ErrBack or ErrQuit; each is used once
	Seen    []step.Screen
}

// Ask implements step.Front.
func (u *User) Ask(_ context.Context, screen step.Screen) ([]string, error) {
	u.Seen = append(u.Seen, screen)
	if len(u.Seen) > 200 {
		return nil, fmt.Errorf("going in circles at %q: %w", screen.Lead, step.ErrQuit)
	}
	for cue, reply := range u.Replies {
		if strings.Contains(screen.Lead+screen.Question.Prompt, cue) {
			delete(u.Replies, cue)
			if err, ok := reply.(error); ok {
				return nil, err
			}
			return strings.Fields(reply.(string)), nil
		}
	}
	return screen.Question.Default, nil
}

// Show implements step.Front.
func (*User) Show(step.Screen) {}

// Lend implements step.Front.
func (*User) Lend(context.Context, *host.Interactive) error { return nil }

// Saw reports whether any screen said these words.
func (u *User) Saw(words string) bool {
	return slices.ContainsFunc(u.Seen, func(s step.Screen) bool {
		return strings.Contains(fmt.Sprint(s.Lead, s.Question.Prompt, s.Facts, s.Notes), words)
	})
}

// Steps is the catalogue of the built-in steps.
var Steps = sync.OnceValue(func() *catalog.Catalog {
	builtIn, err := catalog.New(steps.All()...)
	if err != nil {
		panic(err)
	}
	return builtIn
})

// Walk takes the built-in steps.
func Walk(ctx context.Context, options walk.Options) (walk.Outcome, error) {
	options.Steps = Steps()
	return walk.Run(ctx, options)
}

// Undo takes back one run, or for "" all. It fails if a change stays in place.
func Undo(t *testing.T, m *hosttest.Machine, front step.Front, run string) (undo.Outcome, error) {
	outcome, err := undo.Run(t.Context(), undo.Options{Steps: Steps(), Machine: m.Machine, Front: front, Run: run})
	return outcome, cmp.Or(err, outcome.Failure)
}

// Diagnose gives doctor's findings. The peer may be nil.
func Diagnose(t *testing.T, survey, peer *hw.Survey) []check.Finding {
	return doctor.Diagnose(t.Context(), Steps(), survey, peer).Findings
}

// WalkOn takes a machine through the steps, and lets them change it.
func WalkOn(t *testing.T, m *hosttest.Machine, setup walk.Options) walk.Outcome {
	t.Helper()
	setup.View, setup.Machine = m.View, m.Machine
	return MustWalk(t, setup)
}

// MustWalk fails the test if the walk cannot go on.
func MustWalk(t *testing.T, setup walk.Options) walk.Outcome {
	t.Helper()
	if setup.Front == nil {
		setup.Front = &User{}
	}
	outcome, err := Walk(t.Context(), setup)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

// Ran reports whether any command so far had these words.
func Ran(m *hosttest.Machine, words string) bool {
	return slices.ContainsFunc(m.Ran, func(command string) bool { return strings.Contains(command, words) })
}

// Spell puts all that some actions would do into one text.
func Spell(actions []change.Action) string {
	var all strings.Builder
	for _, action := range actions {
		fmt.Fprintln(&all, action.Commands(), action.Path, action.Content, action.Details)
	}
	return all.String()
}

// CodeOf is the code of the finding in an error, or "".
func CodeOf(err error) string {
	if finding, ok := errors.AsType[*check.Finding](err); ok {
		return finding.Code
	}
	return ""
}

// Planned previews one step on a machine, and spells its changes with their risks and inverses, its warnings and its failure.
func Planned(t *testing.T, view *host.View, name string, answers step.Answers) string {
	t.Helper()
	user := &User{}
	outcome := MustWalk(t, walk.Options{View: view, Only: []string{name}, Answers: answers, Front: user})
	spelt := Spell(outcome.Actions)
	for _, action := range outcome.Actions {
		spelt += fmt.Sprintln("\nrisks:", action.Risks, action.Details)
		for _, inverse := range action.Undo {
			spelt += "undo: " + inverse.Command.String() + "\n"
		}
	}
	for _, screen := range user.Seen {
		spelt += fmt.Sprintln(screen.Lead, screen.Facts, screen.Notes)
	}
	return spelt + fmt.Sprintln(outcome.Pending, outcome.Failure)
}

// WantWords fails the test unless a text has all of some words, and none of others. Each list is divided by "|".
func WantWords(t *testing.T, name, got, all, none string) {
	t.Helper()
	for words := range strings.SplitSeq(all, "|") {
		if !strings.Contains(got, words) {
			t.Errorf("%s: no %q in:\n%s", name, words, got)
		}
	}
	for words := range strings.SplitSeq(none, "|") {
		if words != "" && strings.Contains(got, words) {
			t.Errorf("%s: %q in:\n%s", name, words, got)
		}
	}
}
