package cluster

import (
	"testing"

	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/internal/host/hosttest"
)

func TestABurnInThatCanLoadNothingCountsNoTime(t *testing.T) {
	for name, c := range map[string]struct {
		capture func([]string) (string, error)
		want    burnin.Verdict
	}{
		"no rails to pair":          {hosttest.Prints(""), burnin.Unproved},
		"nodes that cannot be read": {hosttest.Fails("cannot fork"), burnin.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			one := &hosttest.Switch{}
			nodes := agentNodes{"n1": roceNode(t, one), "n2": roceNode(t, one)}
			for _, m := range nodes {
				m.On("lldpcli", hosttest.Missing)
				m.On("sh -c", c.capture)
			}
			result, err := fleetOf(t, catalogWith(t), nodes).BurnIn(t.Context(), BurnInOptions{Length: UsualBurnIn})
			if err != nil || result.Verdict != c.want || result.Seconds != 0 || result.Stopped {
				t.Errorf("%v %+v", err, result)
			}
		})
	}
}
