package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/text"
)

// finish saves the answers and shows the closing summary.
func (w *walk) finish(ctx context.Context) error {
	screen := w.screen(Findings, report{})
	screen.Last, screen.Explain = true, assets.Explanation("summary")
	for i, v := range w.visits {
		if v.works != nil {
			screen.Facts = append(screen.Facts, NewFact(v.works.Mark, append([]string{ordered[i].describe().title}, v.works.Cells...)...))
		}
	}
	switch {
	case w.sample:
		screen.Lead = "That was the tour. The machine was a sample, and nothing was changed."
		screen.Notes = []string{"Next, try it for real: on two throwaway virtual machines, or on a node."}
		screen.Commands = []string{"rdma-setup practice", "rdma-setup"}
	case !w.mayChange():
		screen.Lead = "Set-up would change nothing here."
		if waiting := w.unappliedCount(); waiting > 0 {
			screen.Lead = "Set-up would make " + text.Count(waiting, "change") + ". This was a look only: nothing was changed."
		}
	default:
		if w.memory.Trial == w.View.KernelRelease() && len(w.outcome.Rows) > 0 {
			w.memory.Trial = ""
			delete(w.Answers, KeyImage) // it has done its job, and must not bring this kernel back after an upgrade
		}
		if survey := hw.NewSurvey(w.View); survey.Works() {
			w.memory.Baseline = baseline(survey)
			w.noteCondition()
		}
		if err := w.remember(""); err != nil {
			return err
		}
		if err := w.Machine.WriteFile(answersPath, []byte(w.lastingAnswers().portable()), 0o644); err != nil {
			return err
		}
		if w.summarise(&screen); w.Repair {
			w.summariseRepair(&screen)
		}
	}
	_, err := w.Front.Ask(ctx, screen)
	return err
}

func (w *walk) summarise(screen *Screen) {
	switch {
	case len(w.outcome.Rows) > 0:
		screen.Mark, screen.Lead = Good, "RDMA works on "+w.View.Hostname()+": data has moved, and was measured."
	case slices.ContainsFunc(w.visits, func(v visit) bool { return v.mark == Bad || v.mark == Caution }):
		screen.Mark, screen.Lead = Caution, "Set-up is not finished. Run rdma-setup again to continue."
	default:
		screen.Lead = "The steps are done. No traffic was measured, so RDMA is not proven yet."
	}
	changed := "Nothing was changed."
	if w.outcome.Changed > 0 {
		changed = "This run made " + text.Count(w.outcome.Changed, "change") + ": " + text.List(tally(w.outcome.Actions), "and") +
			". \"rdma-setup undo\" takes them back."
	}
	screen.Changes = done(w.outcome.Actions)
	screen.Notes = []string{changed, "The answers are saved in " + answersPath + ". To set up your other nodes the same way from here, name them:"}
	screen.Commands = []string{"rdma-setup cluster apply --nodes 'node[02-08]'"}
}

// noteCondition records how RDMA stands, for after the next kernel upgrade. A run that left the kernel broken must not.
func (w *walk) noteCondition() {
	if v := w.visits[slices.Index(Names(), "kernel")]; v.mark == Bad || v.mark == Caution {
		return
	}
	now := presentCondition(w.newLook(), w.outcome.Rows)
	if then := w.memory.Worked; then != nil && then.Kernel == now.Kernel {
		now.Gbps = cmp.Or(now.Gbps, then.Gbps)
	}
	w.memory.Worked = &now
}

func (w *walk) summariseRepair(screen *Screen) {
	screen.Notes, screen.Commands = []string{strings.Replace(screen.Notes[0], "undo\"", "undo --run last\"", 1)}, nil
	if now := presentCondition(w.newLook(), w.outcome.Rows); w.then != nil && w.then.Kernel != now.Kernel {
		table, _ := thenAndNow(*w.then, now)
		for _, fact := range screen.Facts {
			if fact.Mark != Good {
				screen.Notes = append(screen.Notes, strings.Join(fact.Cells, ": "))
			}
		}
		screen.Facts = table
	}
}

// tally counts the actions in words, such as "2 files".
func tally(actions []change.Action) []string {
	var files, packages, commands int
	for _, action := range actions {
		switch action.Kind {
		case change.WriteFile:
			files++
		case change.InstallPackages:
			packages += len(action.Packages)
		default:
			commands++
		}
	}
	parts := []string{text.Count(packages, "package") + " installed (with dependencies)", text.Count(files, "file") + " written", text.Count(commands, "command") + " run"}
	return slices.DeleteFunc(parts, func(part string) bool { return part[0] == '0' })
}

// done lists actions that have run, when there is no longer a difference to show.
func done(actions []change.Action) []change.Preview {
	var previews []change.Preview
	for _, action := range actions {
		previews = append(previews, change.Preview{Summary: action.Summary, Commands: action.Commands(), Diff: action.Path})
	}
	return previews
}

func (w *walk) unappliedCount() int {
	count := 0
	for _, v := range w.visits {
		count += len(v.unapplied)
	}
	return count
}
