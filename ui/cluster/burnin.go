package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"rdma-setup/bench"
	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// RiskBusyFabric is the name of the risk of loading a fabric that is in use.
const RiskBusyFabric = "load-busy-fabric"

var errLeftAlone = fmt.Errorf("the fabric was left alone: %w", step.ErrQuit)

// UsualBurnIn is long enough for a link of 100 Gb/s to show ten times less than the errors that it may have.
const UsualBurnIn = 10 * time.Minute

// BurnInOptions shape a burn-in.
type BurnInOptions struct {
	Length time.Duration
	Accept []string
}

// Each round has other partners, and a suspect's retest is short.
const longestRound, retestLength = 2 * time.Minute, 20 * time.Second

// toStart is how long the streams of a round may take to start.
const toStart = 2 * time.Minute

// burning is a burn-in under way.
type burning struct {
	*measuring
	burnin.Run
	length time.Duration
	stop   func()

	mutex sync.Mutex
	// loaded is how long the finished rounds have run.
	loaded time.Duration
	// tenths is the progress that was last put into the log.
	tenths int
}

// BurnIn loads every rail of every node both ways, and judges what that brings out. One that is stopped has a result too.
func (f *Fleet) BurnIn(ctx context.Context, options BurnInOptions) (burnin.Result, error) {
	b := &burning{measuring: &measuring{Fleet: f}, length: options.Length}
	notes, err := b.prepare(ctx, options.Accept)
	if err != nil {
		return burnin.Result{}, err
	}
	loading, stop := context.WithCancel(ctx)
	defer stop()
	b.stop = stop
	b.load(loading)
	b.Stopped = loading.Err() != nil && b.loaded < b.length
	b.Seconds = int(b.loaded.Seconds())
	b.retest(loading)

	ctx = context.WithoutCancel(ctx)
	if b.MapBefore != nil {
		b.MapAfter, _, _ = f.Map(ctx) // without it, no cable is proved
	}
	b.Lost = map[string]string{}
	for _, node := range f.Nodes {
		b.Lost[node] = f.trouble(node)
	}
	result := b.Judge()
	result.Time, result.Notes = time.Now().Truncate(time.Second), append(result.Notes, notes...)
	f.Cables = cmp.Or(b.MapAfter, b.MapBefore)
	return result, nil
}

func (b *burning) prepare(ctx context.Context, accepted []string) (notes []string, err error) {
	if err := b.connect(ctx, b.Fleet.Nodes, asRootIfCan); err != nil {
		return nil, err
	}
	b.dropTwins()
	b.Nodes = slices.DeleteFunc(slices.Clone(b.Fleet.Nodes), b.isTwin)
	if b.Before, err = b.readCounters(ctx, "Reading the counters"); err != nil {
		return nil, err
	}
	b.After, b.active = b.Before, b.reachable(b.Fleet.Nodes)
	if len(b.active) < 2 {
		return nil, errors.New("a burn-in takes two nodes that answer; \"rdma-setup cluster doctor\" says why they do not")
	}
	if err := b.askAboutUsers(ctx, accepted); err != nil {
		return nil, err
	}
	if b.MapBefore, notes, err = b.Map(ctx); err != nil {
		notes = []string{"There is no cable map, so only the nodes' own ports are judged. " + err.Error()}
	}
	return notes, ctx.Err()
}

// readNodes looks afresh for each round, since a port that has lost its link may have other GIDs afterwards.
// It leaves out a node that cannot be read.
func (b *burning) readNodes(ctx context.Context) map[string]bench.Node {
	nodes := map[string]bench.Node{}
	var reading sync.WaitGroup
	for _, name := range b.reachable(b.active) {
		reading.Go(func() {
			node, err := b.readNode(ctx, name)
			if err != nil {
				if ctx.Err() == nil {
					b.fail(name, describe(err))
				}
				return
			}
			b.mutex.Lock()
			defer b.mutex.Unlock()
			nodes[name] = node
		})
	}
	reading.Wait()
	return nodes
}

func (b *burning) readCounters(ctx context.Context, doing string) (map[string]burnin.Node, error) {
	replies, err := b.call(ctx, call{request: request{Task: taskCounters}, nodes: b.Fleet.Nodes, as: asRootIfCan, doing: doing})
	nodes := map[string]burnin.Node{}
	for node, result := range replies {
		nodes[node] = result.Counters
	}
	return nodes, err
}

func (b *burning) askAboutUsers(ctx context.Context, accepted []string) error {
	var busy, users []string
	for _, node := range b.active {
		if own := b.Before[node].Users; len(own) > 0 {
			busy, users = append(busy, node), union(users, own)
		}
	}
	if len(busy) == 0 || slices.Contains(accepted, RiskBusyFabric) {
		return nil
	}
	risk := step.Risk{Name: RiskBusyFabric,
		Warning: "RDMA is in use by " + text.Few(users) + ". The load would slow that down, and be slowed by it."}
	if !b.Attended {
		return fmt.Errorf("on %s this needs --accept %s: %s", fold(busy), risk.Name, risk.Warning)
	}
	agreed, err := screens.AskRisk(ctx, b.Front, b.screen(step.Choice, step.Screen{}), risk, fold(busy), "No, leave the fabric alone")
	if err == nil && !agreed {
		return errLeftAlone
	}
	return err
}

func (b *burning) load(ctx context.Context) {
	ordered, largestLeaf := burnin.Order(b.active, b.LeafOf())
	rounds := int((b.length + longestRound - 1) / longestRound)
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		var choices [][]burnin.Pair
		for _, shift := range burnin.Shifts(len(ordered), largestLeaf, round) {
			choices = append(choices, burnin.Pairs(ordered, shift))
		}
		length := (b.length - b.loaded) / time.Duration(rounds-round)
		b.loaded += b.runRound(ctx, b.pathsFor(ctx, choices...), burnin.Stream{Round: round}, length)
	}
}

// retest has each suspect tried with another partner, so that the right end is blamed. With two nodes there is none.
func (b *burning) retest(ctx context.Context) {
	const mostRounds = 3
	leafOf := b.LeafOf()
	ordered, _ := burnin.Order(b.active, leafOf)
	tried := map[string]bool{}
	for range mostRounds {
		suspects := burnin.Suspects(b.Streams)
		untried := slices.DeleteFunc(slices.Clone(ordered), func(node string) bool { return tried[node] && suspects[node] != nil })
		pairs := burnin.Retests(untried, suspects, leafOf)
		if len(pairs) == 0 || len(ordered) == 2 || ctx.Err() != nil {
			return
		}
		for _, pair := range pairs {
			tried[pair[0]] = true
		}
		b.runRound(ctx, b.pathsFor(ctx, pairs), burnin.Stream{Retest: true}, retestLength)
	}
}

// pathsFor takes the rails of the first pairs, and then of the next as far as ports are still idle.
func (b *burning) pathsFor(ctx context.Context, choices ...[]burnin.Pair) (paths []bench.Path) {
	nodes := b.readNodes(ctx)
	if ctx.Err() != nil {
		return nil
	}
	sending, receiving, sent := map[burnin.Rail]bool{}, map[burnin.Rail]bool{}, map[string]int{}
	for _, pairs := range choices {
		pairings := make([]bench.Pairing, len(pairs))
		var pairing sync.WaitGroup
		for i, pair := range pairs {
			from, hasFrom := nodes[pair[0]]
			to, hasTo := nodes[pair[1]]
			if hasFrom && hasTo && sent[pair[0]] < len(b.Before[pair[0]].Ports) {
				pairings[i], _ = bench.FindRails(from, to) // a rail that stays idle is reported
				pairing.Go(func() { pairings[i].FindSourceOption(ctx) })
			}
		}
		pairing.Wait()
		for _, one := range pairings {
			for _, path := range one.Usable() {
				if from, to := railAt(path.Client), railAt(path.Server); !sending[from] && !receiving[to] {
					sending[from], receiving[to], paths = true, true, append(paths, path)
					sent[from.Node]++
				}
			}
		}
	}
	return paths
}

func railAt(end bench.End) burnin.Rail { return burnin.Rail{Node: end.Name, Port: end.Port.Name()} }

// runRound loads some paths, and returns how long the load ran. It reads the counters and the cables, since any round may be the last.
func (b *burning) runRound(ctx context.Context, paths []bench.Path, like burnin.Stream, length time.Duration) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	var streams []*burnin.Stream
	var ran time.Duration
	if len(paths) > 0 {
		var test bench.Test
		test, streams = planRound(paths, like, length)
		b.Streams = append(b.Streams, streams...)
		ran = b.runStreams(ctx, test, paths, streams, length)
	}
	earlier := b.After
	b.After, _ = b.readCounters(context.WithoutCancel(ctx), "Reading the counters again") // a node that fails drops out, and is named
	burnin.CountResent(streams, earlier, b.After)
	return ran
}

// planRound chooses a round's test, and makes a stream for each path.
func planRound(paths []bench.Path, like burnin.Stream, length time.Duration) (bench.Test, []*burnin.Stream) {
	limit := int((length + toStart).Seconds())
	test := bench.Test{Operation: paths[0].Operation(), Options: bench.Options{Seconds: limit, Limit: limit + 30}}
	if paths[0].Software() {
		// A software device drops what its busy processor cannot take, and Soft-RoCE may fail when it resends part of a message.
		test.Size = 1024
	}
	streams := make([]*burnin.Stream, len(paths))
	for i, path := range paths {
		streams[i] = new(like)
		streams[i].From, streams[i].To, streams[i].Ceiling = railAt(path.Client), railAt(path.Server), test.Expected(path)
	}
	return test, streams
}

// runStreams counts the time from when each stream has had its first reading, or has failed.
func (b *burning) runStreams(
	ctx context.Context, test bench.Test, paths []bench.Path, streams []*burnin.Stream, length time.Duration,
) time.Duration {
	running, end := context.WithCancel(ctx)
	var loading sync.WaitGroup
	defer loading.Wait()
	defer end()
	loading.Go(func() {
		test.Load(running, paths, func(i int, row bench.Row) {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			streams[i].Readings = append(streams[i].Readings, float32(*row.Gbps))
		}, func(i int, err error) {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			if err != nil {
				streams[i].Breaks++
				streams[i].Failure = cmp.Or(streams[i].Failure, text.Safe(describe(err)))
			}
		})
	})
	var ran time.Duration
	for launched, began := time.Now(), (time.Time{}); ran < length && host.Pause(ctx, min(time.Second, length)); {
		started := b.showLoad(streams, ran, length)
		if began.IsZero() && (started == len(streams) || time.Since(launched) > toStart/2) {
			began = time.Now()
		} else if !began.IsZero() {
			ran = min(time.Since(began), length)
		}
	}
	return ran
}

// showLoad shows the progress, and counts the streams that have started.
func (b *burning) showLoad(streams []*burnin.Stream, ran, length time.Duration) (started int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var now []float64
	total, broken := 0.0, 0
	for _, s := range streams {
		if len(s.Readings) > 0 {
			now = append(now, float64(s.Readings[len(s.Readings)-1]))
			total += now[len(now)-1]
		}
		started, broken = started+min(len(s.Readings)+s.Breaks, 1), broken+min(s.Breaks, 1)
	}
	doing, done, whole := "Loading every rail both ways", b.loaded+ran, b.length
	if streams[0].Retest {
		doing, done, whole = "Testing the suspects against other partners", ran, length
	}
	screen := step.Screen{Lead: doing + ".", Work: step.Work{Doing: doing, Done: float64(done) / float64(whole), Cancel: b.stop}}
	screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, "Time left", (whole-done).Round(time.Second).String()))
	screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, "Streams", fmt.Sprintf("%d of %d have started", started, len(streams))))
	if len(now) > 0 {
		screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, "Now", text.Rate(total)+" in all, and "+text.Span(now, "Gb/s")+" each"))
	}
	if broken > 0 {
		screen.Facts = append(screen.Facts, step.NewFact(step.Bad, "Broken off", text.Count(broken, "stream")))
	}
	if tenths := int(10 * done / whole); tenths != b.tenths && len(now) > 0 {
		b.tenths, screen.Work.Line = tenths, text.Rate(total)+" in all, "+(whole-done).Round(time.Second).String()+" left"
	}
	screen.Notes = []string{"If you stop it, you get the result so far."}
	b.Front.Show(b.screen(step.LiveChart, screen))
	return started
}
