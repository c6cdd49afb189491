package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// guide is the wizard for several nodes. It takes them through one step at a time, side by side.
// Each node walks that step as it would alone, and sends its screens here, where like ones are shown once.
type guide struct {
	*rollout
	options walk.Options
	stops   []stop
	at      int
	// aside stands for the current stop during work that is no step's, and has the lines of all errands.
	aside stop
	// saved holds this node's earlier answers, which a node that has none starts from.
	saved step.Answers
	// given holds each node's answers as they stand after its last walk of the current step.
	given map[string]step.Answers
	// optional lists the optional steps that were chosen. It is nil until they have been offered.
	optional []string
	onTrial  map[string]bool
	measured bool
	// burntIn is the result of the burn-in, or nil if there was none.
	burntIn *burnin.Result
	outcome walk.Outcome
}

// stop is what the guide knows of one step.
type stop struct {
	step.Step
	mark step.Mark
	// thorough means that the admin has come back to it.
	thorough bool
	// summaries has each node's lines for the closing screen.
	summaries map[string][]step.Fact
}

// Wizard sets the nodes up in front of somebody. The first of them is this one. Of the options it takes the answers and the steps.
func (f *Fleet) Wizard(ctx context.Context, options walk.Options) (walk.Outcome, error) {
	g := &guide{rollout: f.newRollout(Rollout{Answers: options.Answers, Accept: options.Accepted, Stated: len(options.Answers) > 0}),
		options: options, onTrial: map[string]bool{}}
	g.guide, g.carry = g, g.together
	g.FirstAddress, _ = netip.ParsePrefix(f.Steps.AnswerWith(step.NodeAddress, options.Answers)) // there may be none
	remembered, err := state.Load(options.View)
	if err != nil {
		return g.outcome, err
	}
	g.saved = answers.WithoutPerNode(f.Steps, remembered.Answers)
	delete(g.saved, step.OptionalKey)
	if options.Sample {
		f.frame.Banner = "sample machines"
	}
	for _, s := range f.Steps.Steps {
		isNamed := slices.Contains(options.Only, s.Name)
		if (isNamed || len(options.Only) == 0 && !s.Optional) && !slices.Contains(options.Skip, s.Name) {
			g.stops = append(g.stops, stop{Step: s, mark: step.Waiting})
		}
	}
	if len(options.Only) > 0 {
		g.optional = slices.DeleteFunc(f.Steps.Optional(), func(name string) bool { return !slices.Contains(options.Only, name) })
	}
	g.aside.summaries, g.given = map[string][]step.Fact{}, map[string]step.Answers{}
	opensAtHome := g.opensAtHome()
	err = g.begin(ctx)
	if err == nil && opensAtHome {
		err = g.home(ctx)
	}
	if err == nil {
		err = g.walk(ctx)
	}
	if errors.Is(err, step.ErrQuit) || errors.Is(err, errStopped) {
		err = nil
	}
	return g.outcome, errors.Join(err, g.remember(context.WithoutCancel(ctx)))
}

// begin gets in to the nodes, and notes them at once, so that a run which stops for a reboot finds them again.
func (g *guide) begin(ctx context.Context) error {
	for {
		if err := g.connectAsRoot(ctx); err != nil {
			return err
		}
		// The admin may have named this node once more, by another of its names.
		g.Nodes = slices.DeleteFunc(g.Nodes, g.isTwin)
		if again, err := g.askAboutLosses(ctx, g.Nodes); !again {
			for _, node := range g.reachable(g.Nodes) {
				g.Changed[node] = 0
			}
			return cmp.Or(err, g.remember(ctx))
		}
	}
}

func (g *guide) walk(ctx context.Context) error {
	for {
		var err error
		switch {
		case g.at < len(g.stops):
			err = g.visit(ctx)
		case g.optional == nil:
			err = g.offerOptional(ctx)
		default:
			return g.finish(ctx)
		}
		if errors.Is(err, step.ErrBack) {
			g.goBack()
		} else if err != nil {
			return err
		}
	}
}

func (g *guide) goBack() {
	if g.at < len(g.stops) {
		g.stops[g.at].mark = step.Waiting
	}
	if len(g.options.Only) == 0 && g.optional != nil && !g.stops[g.at-1].Optional {
		g.stops, g.optional = g.stops[:g.at], nil // the list of optional steps comes between
		return
	}
	g.at--
	g.stops[g.at].thorough = true
}

func (g *guide) thorough() bool { return len(g.options.Only) > 0 || g.here().thorough }

func (g *guide) here() *stop {
	if g.at < len(g.stops) {
		return &g.stops[g.at]
	}
	return &g.aside
}

// noteErrand keeps each line once, however often a node is visited.
func (g *guide) noteErrand(node string, lines []step.Fact) {
	for _, line := range lines {
		if !slices.ContainsFunc(g.aside.summaries[node], func(known step.Fact) bool { return slices.Equal(known.Cells, line.Cells) }) {
			g.aside.summaries[node] = append(g.aside.summaries[node], line)
		}
	}
}

// visit takes all nodes through the current step, and moves on unless it is to be tried again.
func (g *guide) visit(ctx context.Context) (err error) {
	here, nodes := &g.stops[g.at], g.reachable(g.Nodes)
	here.summaries, g.given = map[string][]step.Fact{}, map[string]step.Answers{}
	g.drawTrail()
	if here.Measures {
		err = g.measure(ctx)
	} else {
		err = g.runStage(ctx, stage{steps: []string{here.Name}, placement: here.Cluster.Placement, cables: here.Name == cabledStep(g.Steps)})
	}
	if err != nil {
		return g.recoverFrom(ctx, err)
	}
	if len(g.Reboot) > 0 {
		return g.askReboot(ctx)
	}
	again, err := g.askAboutLosses(ctx, nodes)
	if again {
		return g.connectAsRoot(ctx)
	}
	here.mark = worstMark(here.summaries)
	g.at++
	return err
}

func (g *guide) drawTrail() {
	g.frame.Trail, g.frame.Current = nil, g.at
	for _, s := range g.stops {
		g.frame.Trail = append(g.frame.Trail, step.Stop{Title: s.Title, Mark: s.mark})
	}
}

// ask puts a screen into the guide's frame.
func (g *guide) ask(ctx context.Context, screen step.Screen) ([]string, error) {
	screen.CanGoBack = screen.CanGoBack || g.at > 0 && !screen.Last && !screen.ProvesConnection
	return g.Front.Ask(ctx, g.screen(screen.Kind, screen))
}

// answersFor gives a node what the wizard was started with, and the optional steps that were chosen.
func (g *guide) answersFor(node string) step.Answers {
	given := step.Answers{}
	if s := g.session(node); s != nil && s.Fresh {
		maps.Copy(given, g.saved)
		// The optional steps are chosen anew, and an answer of theirs would ask for one.
		maps.DeleteFunc(given, func(key string, _ []string) bool { return slices.Contains(g.Steps.Optional(), catalog.StepOf(key)) })
	}
	maps.Copy(given, answers.WithoutPerNode(g.Steps, g.options.Answers))
	for _, key := range g.Steps.KeysWith(step.BuiltFiles) {
		delete(given, key.Name) // they are on this node only
	}
	if node == g.Nodes[0] {
		maps.Copy(given, g.options.Answers)
	}
	return given
}

func (g *guide) offerOptional(ctx context.Context) error {
	options := g.options
	if sample := g.Agents[g.Nodes[0]]; sample != nil {
		options.View = sample.view()
	}
	screen, offers := walk.OptionalScreen(options)
	var ticked, chosen []string
	if offers {
		ticked = screen.Question.Default
		if g.measured && !g.options.Sample && len(g.reachable(g.Nodes)) > 1 {
			screen.Question.Options = append(screen.Question.Options, burnInOption)
		}
		g.drawTrail()
		g.frame.Trail = append(g.frame.Trail, step.Stop{Title: "Optional steps", Mark: step.Waiting})
		var err error
		if chosen, err = g.ask(ctx, screen); err != nil {
			return err
		}
	}
	// It comes before the steps that put the fabric to use.
	if i := slices.Index(chosen, burnInOption.Value); i >= 0 {
		chosen = slices.Delete(chosen, i, i+1)
		if err := g.burnIn(ctx); err != nil {
			return err
		}
	}
	if err := g.dropUnticked(ctx, ticked, chosen); err != nil {
		return err
	}
	g.optional = append([]string{}, chosen...)
	for _, s := range g.Steps.Steps {
		if slices.Contains(chosen, s.Name) {
			g.stops = append(g.stops, stop{Step: s, mark: step.Waiting})
		}
	}
	return nil
}

// dropUnticked offers to take back the optional steps that were ticked, and are no longer.
func (g *guide) dropUnticked(ctx context.Context, ticked, chosen []string) error {
	dropped := slices.DeleteFunc(slices.Clone(ticked), func(name string) bool { return slices.Contains(chosen, name) })
	if len(dropped) == 0 || g.options.Sample {
		return nil
	}
	nodes, err := g.Status(ctx, "")
	if err == nil {
		err = g.takeAwaySteps(ctx, nodes, dropped)
	}
	if errors.Is(err, errKept) {
		return nil // the closing screen names it
	}
	return err
}

// letJobsIn offers the user of a step's jobs the same way in to the other nodes as the admin has.
func (g *guide) letJobsIn(ctx context.Context, placement *step.Placement) error {
	if g.options.Sample {
		return nil
	}
	user := placement.LogsIn(g.Machine.View, g.given[g.Nodes[0]])
	var others []string
	for _, node := range g.reachable(g.Nodes[1:]) {
		others = append(others, node[strings.Index(node, "@")+1:])
	}
	if user == "" || len(others) == 0 {
		return nil
	}
	return g.letIn(ctx, user, others)
}
