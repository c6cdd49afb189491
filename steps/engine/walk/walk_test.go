package walk_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// The steps here are made up, which shows that the engine needs none of the real ones.

// writer asks for a word, and writes it to a file of its own name.
func writer(name string) step.Step {
	key := step.TextKey{Name: name + ".word", About: "a word"}
	return step.Step{
		Name: name, Title: name, Purpose: "write " + name, Explanation: "x", Keys: []step.Key{key},
		Plan: func(_ context.Context, look *step.Look) (step.Plan, error) {
			word := look.Enter(key, "Word for "+name+"?", "default")
			return step.Plan{Actions: step.EnsureFile(look.View, "Write "+name, "/etc/"+name, word)}, nil
		},
	}
}

func optional(name string, fit step.Fit) step.Step {
	s := writer(name)
	s.Optional, s.Fit = true, func(*step.Look) step.Fit { return fit }
	return s
}

func planning(plan func(context.Context, *step.Look) (step.Plan, error)) step.Step {
	s := writer("odd")
	s.Plan = plan
	return s
}

func run(t *testing.T, m *hosttest.Machine, options walk.Options, steps ...step.Step) walk.Outcome {
	t.Helper()
	if steps == nil {
		steps = []step.Step{writer("base"), optional("usable", step.Usable), optional("suited", step.Suited), optional("useless", step.Unusable)}
	}
	var err error
	if options.Steps, err = catalog.New(steps...); err != nil {
		t.Fatal(err)
	}
	if options.Front == nil {
		options.Front = &steptest.User{}
	}
	options.View, options.Machine = m.View, m.Machine
	outcome, err := walk.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func written(m *hosttest.Machine) string { return strings.Join(m.List("/etc"), " ") }

func checklists(front *steptest.User) []step.Screen {
	return slices.DeleteFunc(slices.Clone(front.Seen), func(s step.Screen) bool { return s.Kind != step.Checklist })
}

func TestOptionalStepsAreOfferedOnceUntickedAndBestFirst(t *testing.T) {
	m, front := hosttest.New(t, ""), &steptest.User{}
	run(t, m, walk.Options{Attended: true, Front: front})
	lists := checklists(front)
	if len(lists) != 1 || written(m) != "base" || len(front.Seen[0].Trail) != 1 {
		t.Fatal(len(lists), written(m))
	}
	if q := lists[0].Question; len(q.Default) != 0 || len(q.Options) != 2 || q.Options[0].Value != "suited" {
		t.Errorf("%+v", q)
	}
}

func TestATickedStepRunsAndReachesTheNextNode(t *testing.T) {
	m := hosttest.New(t, "")
	front := &steptest.User{Replies: map[string]any{"cluster for": "usable", "Word for usable": "hello"}}
	run(t, m, walk.Options{Attended: true, Front: front})
	saved := m.Text(answers.SavedPath)
	if written(m) != "base usable" || !strings.Contains(saved, "[usable]\n# a word\nword = \"hello\"") {
		t.Fatal(written(m), saved)
	}
	// Unticked again, it stays unless it is taken back. Then its answers must not ask for it on the next node.
	run(t, m, walk.Options{Attended: true, Front: &steptest.User{Replies: map[string]any{"cluster for": ""}}})
	if saved := m.Text(answers.SavedPath); !strings.Contains(saved, "hello") || written(m) != "base usable" {
		t.Error(saved)
	}
	run(t, m, walk.Options{Attended: true, Front: &steptest.User{Replies: map[string]any{"cluster for": "", "no longer ask": "withdraw"}}})
	if saved := m.Text(answers.SavedPath); strings.Contains(saved, "usable") || written(m) != "base" {
		t.Error(saved)
	}
}

func TestUnattendedAnOptionalStepRunsOnlyWhenAskedFor(t *testing.T) {
	for want, options := range map[string]walk.Options{
		"base":        {},
		"base usable": {Answers: step.Answers{"usable.word": {"x"}}},
		"base suited": {Answers: step.Answers{step.OptionalKey: {"suited"}}},
		"usable":      {Only: []string{"usable"}},
		"":            {Answers: step.Answers{"usable.word": {"x"}}, Skip: []string{"usable", "base"}},
	} {
		m := hosttest.New(t, "")
		if outcome := run(t, m, options); written(m) != want || outcome.Changed != len(strings.Fields(want)) {
			t.Errorf("want %q, got %q", want, written(m))
		}
	}
}

func TestGoingBackPassesThroughTheListOfOptionalSteps(t *testing.T) {
	m := hosttest.New(t, "")
	front := &steptest.User{Replies: map[string]any{"cluster for": "suited", "Word for suited": step.ErrBack}}
	run(t, m, walk.Options{Attended: true, Front: front})
	if lists := checklists(front); len(lists) != 2 || step.First(lists[1].Question.Default) != "suited" {
		t.Errorf("%+v", lists)
	}
	front = &steptest.User{Replies: map[string]any{"cluster for": step.ErrBack}}
	run(t, m, walk.Options{Attended: true, Front: front})
	if front.Seen[2].Question.Prompt != "Word for base?" || len(checklists(front)) != 2 {
		t.Errorf("%+v", front.Seen[2])
	}
}

func TestAStepCannotUseWhatItHasNotDeclared(t *testing.T) {
	for want, misuse := range map[string]func(context.Context, *step.Look, *step.Action){
		"declared read-only queries": func(ctx context.Context, look *step.Look, _ *step.Action) {
			_, _ = look.Query(ctx, "ip", "link", "delete")
		},
		"declared keys": func(_ context.Context, look *step.Look, _ *step.Action) {
			look.Enter(step.TextKey{Name: "odd.x"}, "", "")
		},
		"declared risks": func(_ context.Context, _ *step.Look, a *step.Action) { a.Risks = []step.Risk{{Name: "secret"}} },
	} {
		m := hosttest.New(t, "")
		odd := planning(func(ctx context.Context, look *step.Look) (step.Plan, error) {
			action := step.Run("Change", "change")
			misuse(ctx, look, &action)
			return step.Plan{Actions: []step.Action{action}}, nil
		})
		odd.Queries = []step.Query{step.NewQuery(time.Second, "ip", "show")}
		outcome := run(t, m, walk.Options{}, odd)
		if outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), want) || len(m.Ran) > 0 {
			t.Errorf("want %q, got %v after %v", want, outcome.Failure, m.Ran)
		}
	}
}

func TestAMachineRebootsOnlyWhenThatIsAccepted(t *testing.T) {
	odd := planning(func(context.Context, *step.Look) (step.Plan, error) { return step.Plan{Reboot: "Because."}, nil })
	for name, c := range map[string]struct {
		options walk.Options
		reboots bool
	}{
		"unattended": {walk.Options{}, false},
		"Enter":      {walk.Options{Attended: true}, false},
		"accepted":   {walk.Options{Accepted: []string{"reboot"}}, true},
	} {
		m := hosttest.New(t, "")
		m.On("reboot", hosttest.Prints(""))
		if outcome := run(t, m, c.options, odd); !outcome.Reboot || steptest.Ran(m, "reboot") != c.reboots {
			t.Errorf("%s: %v", name, m.Ran)
		}
	}
}

func TestADeclinedReviewChangesNothing(t *testing.T) {
	m := hosttest.New(t, "")
	outcome := run(t, m, walk.Options{Attended: true, Front: &steptest.User{Replies: map[string]any{"makes 1 change": "skip"}}},
		writer("base"))
	if written(m) != "" || outcome.Changed != 0 {
		t.Error(written(m))
	}
}

func TestARollbackThatFailsIsNotCalledTakenBack(t *testing.T) {
	m, front := hosttest.New(t, ""), &steptest.User{}
	m.On("mount", hosttest.Prints(""))
	m.On("umount", hosttest.Fails("target is busy"))
	m.On("break", hosttest.Fails("broken"))
	odd := planning(func(context.Context, *step.Look) (step.Plan, error) {
		mount := step.Run("Mount", "mount").UndoneBy(step.Run("Unmount", "umount"))
		return step.Plan{Actions: []step.Action{mount, step.Run("Break", "break")}, AllOrNothing: true}, nil
	})
	outcome := run(t, m, walk.Options{Front: front}, odd)
	if outcome.Changed != 1 || front.Saw("has been taken back") || !front.Saw("target is busy") {
		t.Errorf("%d changed; %+v", outcome.Changed, front.Seen[len(front.Seen)-1])
	}
}
