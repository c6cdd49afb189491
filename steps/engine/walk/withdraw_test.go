package walk_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// lister is a site's own step, which makes a file for each entry of a list and knows nothing of taking one away.
func lister() step.Step {
	key := step.ListKey{Name: "list.files", About: "files", Names: func(entry string) string { return "the file " + entry }}
	s := writer("list")
	s.Optional, s.Keys = true, []step.Key{key}
	s.Plan = func(_ context.Context, look *step.Look) (p step.Plan, err error) {
		for _, name := range key.Values(look) {
			p.Actions = append(p.Actions, key.Serving(name, step.EnsureFile(look.View, "Write "+name, "/etc/"+name, name))...)
		}
		return p, nil
	}
	return s
}

func files(names ...string) step.Answers {
	return step.Answers{"list.files": append([]string{}, names...)}
}

func savedFiles(t interface{ Fatal(...any) }, m *hosttest.Machine) string {
	remembered, err := state.Load(m.View)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(slices.Sorted(slices.Values(remembered.Answers["list.files"])), " ")
}

func TestTheMachineFollowsAnySeriesOfLists(t *testing.T) {
	seeded.Check(t, 30, func(r *rapid.T) {
		m, want := hosttest.New(t, ""), []string{}
		for range 4 {
			options := walk.Options{}
			if rapid.Bool().Draw(r, "accepted") {
				options.Accepted = []string{"withdraw"}
			}
			if rapid.Bool().Draw(r, "given") {
				list := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(r, "list")
				options.Answers = files(list...)
				if options.Accepted != nil {
					want = nil
				}
				want = slices.Compact(slices.Sorted(slices.Values(append(want, list...))))
			}
			outcome := run(t, m, options, lister())
			isLeft := options.Answers != nil && len(want) > len(options.Answers["list.files"])
			if got := strings.Join(want, " "); written(m) != got || savedFiles(r, m) != got || (len(outcome.Warnings) > 0) != isLeft {
				r.Fatalf("want %q; has %q, saved %q, and warned %v", got, written(m), savedFiles(r, m), outcome.Warnings)
			}
			if again := run(t, m, options, lister()); again.Changed != 0 {
				r.Fatalf("a second run made %d changes", again.Changed)
			}
		}
	})
}

func TestAPreviewShowsAWithdrawalWithItsRisk(t *testing.T) {
	m := hosttest.New(t, "")
	run(t, m, walk.Options{Answers: files("a", "b")}, lister())
	steps, _ := catalog.New(lister())
	outcome, err := walk.Run(t.Context(), walk.Options{Steps: steps, View: m.View, Front: &steptest.User{}, Answers: files("a")})
	if err != nil || len(outcome.Actions) != 1 || outcome.Actions[0].Path != "/etc/b" || !outcome.Actions[0].Carries("withdraw") {
		t.Errorf("%v: %+v", err, outcome.Actions)
	}
	if written(m) != "a b" {
		t.Error(written(m))
	}
}

func TestAStepThatIsLeftOutOfTheRunLosesNothing(t *testing.T) {
	m, all := hosttest.New(t, ""), []step.Step{writer("base"), lister()}
	run(t, m, walk.Options{Answers: files("a")}, all...)
	dropped := walk.Options{Answers: step.Answers{step.OptionalKey: {}}, Accepted: []string{"withdraw"}, Only: []string{"base"}}
	run(t, m, dropped, all...)
	if written(m) != "a base" || !strings.Contains(m.Text(answers.SavedPath), `optional = ["list"]`) {
		t.Fatal(written(m), m.Text(answers.SavedPath))
	}
	dropped.Only = nil
	run(t, m, dropped, all...)
	if written(m) != "base" || savedFiles(t, m) != "" {
		t.Error(written(m), savedFiles(t, m))
	}
}

func TestWhatAnEarlierReleaseDidNotAttributeIsNamed(t *testing.T) {
	m := hosttest.New(t, "")
	run(t, m, walk.Options{Answers: files("a", "b")}, lister())
	const journal = "/var/lib/rdma-setup/journal.json"
	old := regexp.MustCompile(`(?s)"serves": \{.*?\},`).ReplaceAllString(strings.Replace(m.Text(journal), `"version": 4`, `"version": 3`, 1), "")
	if err := m.WriteFile(journal, []byte(old), 0o600); err != nil {
		t.Fatal(err)
	}
	outcome := run(t, m, walk.Options{Answers: files("a"), Accepted: []string{"withdraw"}}, lister())
	if written(m) != "a b" || !strings.Contains(fmt.Sprint(outcome.Warnings), "which changes serve the file b") {
		t.Error(written(m), outcome.Warnings)
	}
}

func TestWhatIsUndoneLeavesTheAnswers(t *testing.T) {
	built := lister()
	built.Needs = []string{"base"}
	m, all := hosttest.New(t, ""), []step.Step{writer("base"), built}
	run(t, m, walk.Options{Answers: files("a"), Run: "1"}, all...)
	run(t, m, walk.Options{Answers: files("a", "b"), Run: "2"}, all...)
	steps, _ := catalog.New(all...)
	if runs, _ := undo.Runs(steps, m.Machine); fmt.Sprint(runs[0].Did, runs[1].Did) != "[Set up the file b] [Write base Set up the file a]" {
		t.Errorf("%+v", runs)
	}

	options := undo.Options{Steps: steps, Machine: m.Machine, Front: &steptest.User{}, Run: "last"}
	if _, err := undo.Run(t.Context(), options); err != nil || savedFiles(t, m) != "a" {
		t.Error(err, savedFiles(t, m))
	}
	options.Run, options.Only = "", []string{"base"}
	outcome, err := undo.Run(t.Context(), options)
	if err != nil || written(m) != "a" || !strings.Contains(fmt.Sprint(outcome.Notes), "may stop working: list") ||
		strings.Contains(m.Text(answers.SavedPath), "[base]") {
		t.Error(err, written(m), outcome.Notes, m.Text(answers.SavedPath))
	}
}

func TestTheLastRunIsNotTakenForTheOneBeforeIt(t *testing.T) {
	m := hosttest.New(t, "")
	run(t, m, walk.Options{Answers: files("a", "b"), Run: "1"}, lister())
	run(t, m, walk.Options{Answers: files("a"), Run: "2", Accepted: []string{"withdraw"}}, lister())
	steps, _ := catalog.New(lister())
	options := undo.Options{Steps: steps, Machine: m.Machine, Front: &steptest.User{}, Run: "last"}
	if _, err := undo.Run(t.Context(), options); err == nil || written(m) != "a" {
		t.Error(err, written(m))
	}
	options.Run, options.Only = "", []string{"list"}
	if _, err := undo.Run(t.Context(), options); err != nil || strings.Contains(m.Text(answers.SavedPath), "list") {
		t.Error(err, m.Text(answers.SavedPath))
	}
}
