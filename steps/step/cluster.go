package step

import (
	"context"
	"encoding/json"

	"rdma-setup/hw"
)

// Cluster is a step's part in setting up many nodes from one, which is called the leader.
type Cluster struct {
	// Share runs on the leader, and adjusts the answers that go to the other nodes. It is how a step names
	// what was built here, so that the others need not build it again.
	Share func(view *View, answers Answers)
	// Placement makes the step run only on the nodes that the leader chooses. Steps that need this one wait for all of them.
	Placement *Placement
}

// Placement chooses the nodes for a step that must not run on all of them.
type Placement struct {
	// Doing is shown while the nodes are surveyed.
	Doing string
	// Survey runs on each node, and returns what the leader needs to know. That travels as JSON.
	Survey func(ctx context.Context, survey *hw.Survey) any
	// Sweeper names a node to survey again, or returns "". Only then may Survey sweep the fabric. It is asked until it
	// names none, or one for the second time. Without it, every node may sweep.
	Sweeper func(nodes []NodeReport) string
	// Rounds run on the leader, each after a new survey, so that some nodes can wait for others, as clients do for their server.
	Rounds func(occasion Occasion) []Round
	// LogsIn names the user who must get from the first node to the others by ssh before the last round, given that node's answers.
	// The wizard offers to see to that. It may be nil, or return "".
	LogsIn func(view *View, answers Answers) string
	// Manages means that the chosen nodes run the fabric for all. They are remembered, and a repair chooses them afresh.
	// Otherwise a repair gives no answers, and each node uses its own.
	Manages bool
}

// Occasion is the kind of run that nodes are chosen for.
type Occasion struct {
	// Standby has a step that manages something add a round for a second manager.
	Standby bool
	// Wizard means that the chosen nodes can ask their questions. The first node is then the one that the admin sits at.
	Wizard bool
	// Stated means that the admin has given the answers for this run. Otherwise they are the leader's saved ones, which only add.
	Stated bool
}

// Round returns the nodes that it chooses, each with its own answers, which it is not asked about.
// It sees the answers that the leader was given, and in the wizard those that the first node has given since.
type Round func(nodes []NodeReport, given Answers) (map[string]Answers, error)

// NodeReport is what a placement's Survey returned on one node.
type NodeReport struct {
	Node string
	JSON json.RawMessage
}
