package steps_test

import (
	"slices"
	"strings"
	"testing"

	"rdma-setup/assets"
)

// neverAsked lists the keys that only an answers file or a cluster run sets.
var neverAsked = strings.Fields(`
	kernel.drivers kernel.modules kernel.image
	userspace.offline userspace.built userspace.debug
	network.expect network.unset network.links network.neighbours network.look_from subnet.ports
	lossless.priority lossless.dscp
	storage.serve storage.attach storage.clients storage.srp_clients storage.interface storage.server storage.offers
	jobs.nodes jobs.launcher jobs.nccl_test jobs.prove
	monitoring.minutes monitoring.textfile_dir`)

func TestEveryQuestionHasAnExplanationOfItsOwn(t *testing.T) {
	for _, key := range builtIn(t).Keys() {
		if key.Name == "setup.optional" {
			continue // the list of optional steps is no step's question, and has a whole page
		}
		asked, explained := !slices.Contains(neverAsked, key.Name), assets.Explanation(key.Name) != ""
		if asked != explained {
			t.Errorf("%s: asked is %v, but explained is %v", key.Name, asked, explained)
		}
	}
}
