package gpu

import (
	"context"
	"fmt"
	"slices"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// slowShare is the share of main memory's bandwidth under which a GPU's has not come the direct way.
const slowShare = 0.7

func prove(ctx context.Context, proof *step.Proof) (r step.Result, err error) {
	survey := proof.Survey()
	pairs := survey.GPUPairs()
	if len(pairs) == 0 {
		r.Lead = "This machine has no GPU."
		r.Summarise(step.Skipped, "no GPU")
		return r, nil
	}
	w := examine(ctx, survey, pairs)
	if i := slices.IndexFunc(w.obstacles, func(o obstacle) bool { return o.mark == step.Bad || o.onlyTheTest }); i >= 0 {
		o := w.obstacles[i]
		r.Report = w.report()
		r.Mark, r.Lead = step.Waiting, "GPUDirect is not proved, since nothing could be measured."
		r.Notes = []string{o.fix, persistent.NotOnHardware("What this step does with a GPU has")}
		r.Summarise(step.Waiting, "not proved: "+o.observed)
		if o.onlyTheTest {
			r.Summarise(step.Waiting, "not proved: perftest "+o.observed)
		}
		return r, nil
	}
	err = peers.WithRails(ctx, proof, proof.Peer, func(pairing bench.Pairing) (err error) {
		r.Report, err = w.measure(ctx, proof, pairing.Usable())
		return err
	})
	return r, err
}

// measure uses main memory at the far end, so that the peer needs no GPU, and a slow figure is this node's own.
func (w way) measure(ctx context.Context, proof *step.Proof, paths []bench.Path) (r step.Report, err error) {
	r.Add(step.Neutral, "", "Rail", "Main memory", "From the GPU", "To the GPU")
	slow, unmeasured := 0, 0
	for n, pair := range w.pairs {
		title := fmt.Sprint("GPU ", pair.Index)
		i := slices.IndexFunc(paths, func(path bench.Path) bool { return path.Client.Port.Name() == pair.Port.Name() })
		if i < 0 {
			unmeasured++
			r.Add(step.Waiting, title, pair.Port.Name(), "carries nothing")
			continue
		}
		proof.ShowWork("Measuring "+title+" on "+pair.Port.Name(), float64(n)/float64(len(w.pairs)))
		gbps, err := w.measurePair(ctx, pair, paths[i])
		if err != nil {
			return r, err
		}
		mark := step.Good
		if min(gbps[1], gbps[2]) < slowShare*gbps[0] {
			mark, slow = step.Caution, slow+1
		}
		r.Add(mark, title, pair.Port.Name(), text.Rate(gbps[0]), text.Rate(gbps[1]), text.Rate(gbps[2]))
	}
	moved := text.Count(len(w.pairs)-unmeasured, "GPU")
	r.Mark, r.Lead = step.Good, "Data moved over RDMA from and to the memory of "+moved+"."
	r.Summarise(step.Good, "data moved from and to "+moved)
	if slow > 0 {
		r.Mark, r.Notes = step.Caution, []string{w.whySlow()}
		r.Summarise(step.Caution, fmt.Sprintf("data moved, but slowly for %d of %s", slow, moved))
	}
	if unmeasured > 0 {
		r.Mark, r.Lead = step.Waiting, "GPUDirect is not proved for "+text.Count(unmeasured, "GPU")+", whose rail carries nothing."
		r.Summarise(step.Waiting, "not proved for "+text.Count(unmeasured, "GPU"))
	}
	if proof.Peer == "" {
		r.Notes = append(r.Notes, "With no peer, each card sent to itself, so its slot carried the data twice.")
	}
	return r, nil
}

// measurePair gives the bandwidth of main memory, and then from and to the GPU.
func (w way) measurePair(ctx context.Context, pair hw.GPUPair, path bench.Path) (gbps []float64, err error) {
	plain := bench.Options{Seconds: 2}
	onGPU := bench.Options{Seconds: 2, GPU: &pair.Index, ServerHasNoGPU: true}
	for _, test := range []bench.Test{
		{Operation: path.Operation(), Options: plain}, {Operation: path.Operation(), Options: onGPU}, {Operation: bench.Read,
			Options: onGPU},
	} {
		row, err := peers.Measure(ctx, test, path)
		if err != nil && test.GPU != nil && ctx.Err() == nil {
			cause := step.Describe(err)
			return nil, failed.Finding(pair.GPU,
				fmt.Sprintf("%s cannot use the memory of GPU %d. %s", pair.Port.Name(), pair.Index, cause.Lead),
				fmt.Sprintf("%s To see all that perftest says, run: rdma-setup bench --gpu %d", w.suspects(), pair.Index))
		} else if err != nil {
			return nil, err
		}
		gbps = append(gbps, *row.Gbps)
	}
	return gbps, nil
}

func (w way) suspects() string {
	for _, o := range w.obstacles {
		if o.mark == step.Caution {
			return "The first suspect is " + o.title + ", which " + o.observed + "."
		}
	}
	return "rdma-setup sees no cause in ACS or the IOMMU, and cannot tell."
}

func (w way) whySlow() string {
	if slices.ContainsFunc(w.pairs, func(pair hw.GPUPair) bool {
		return pair.Distance == hw.OneProcessor || pair.Distance == hw.TwoProcessors
	}) {
		return "A GPU that reaches its rail only through a processor is often slow. Put the card on the GPU's own PCIe switch."
	}
	return w.suspects()
}
