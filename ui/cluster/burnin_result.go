package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
	"rdma-setup/ui/report"
)

var verdictMarks = map[burnin.Verdict]step.Mark{burnin.Pass: step.Good, burnin.Unproved: step.Caution, burnin.Fail: step.Bad}

// BurnInScreen is the result, with the verdict first. The report's name may be "".
func (f *Fleet) BurnInScreen(result burnin.Result, report string) step.Screen {
	const mostItems = 12
	screen := step.Screen{Mark: verdictMarks[result.Verdict], Lead: result.Headline(), Explain: assets.Explanation("burn-in")}
	items := result.Items()
	for _, item := range items[:min(len(items), mostItems)] {
		line := strings.TrimSpace(item.Name + ": " + strings.Join(item.Reasons, " ") + " " + item.Fix)
		screen.Facts = append(screen.Facts, step.NewFact(verdictMarks[item.Verdict], line))
	}
	if len(items) > mostItems {
		screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, fmt.Sprintf("The report has %d more.", len(items)-mostItems)))
	}
	screen.Notes = slices.DeleteFunc(append([]string{result.Shows()}, result.Notes...), func(note string) bool { return note == "" })
	if report != "" {
		screen.Notes = append(screen.Notes, "The report is "+report+". Any browser opens it.")
	}
	return f.screen(step.Findings, screen)
}

// SaveBurnIn writes the report of the nodes, with the burn-in at its head, and returns the file's name.
func (f *Fleet) SaveBurnIn(ctx context.Context, result burnin.Result, name string) (string, error) {
	r := report.Report{Time: result.Time, Version: f.Version, BurnIn: &result, Map: f.Cables}
	var err error
	if r.Nodes, r.Silent, err = f.Report(context.WithoutCancel(ctx), ""); err != nil {
		return "", err
	}
	if r.Map != nil {
		r.MapFindings = r.Map.Judge(nil)
	}
	page, err := r.HTML()
	name = cmp.Or(name, "rdma-burn-in-"+result.Time.Format("20060102-150405")+".html")
	if err == nil {
		err = host.SaveOutput(name, page)
	}
	return name, err
}

var burnInOption = step.Option{Value: "burn-in", Label: "Burn-in", Hint: "10 minutes of load on every cable"}

// burnIn is the wizard's.
func (g *guide) burnIn(ctx context.Context) error {
	result, err := g.BurnIn(ctx, BurnInOptions{Length: UsualBurnIn, Accept: g.options.Accepted})
	if errors.Is(err, errLeftAlone) {
		return nil
	} else if err != nil {
		return err
	}
	saved, err := g.SaveBurnIn(ctx, result, "")
	if err != nil {
		saved, result.Notes = "", append(result.Notes, "The report could not be saved: "+err.Error())
	}
	g.burntIn = &result
	if result.Verdict == burnin.Fail {
		g.outcome.Failure = errors.New("the burn-in has failed")
	}
	_, err = g.Front.Ask(ctx, g.BurnInScreen(result, saved))
	return err
}
