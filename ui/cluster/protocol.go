package cluster

import (
	"encoding/json"
	"net/netip"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui/report"
	"rdma-setup/ui/watch"
)

// Both sides are always the same build, so these messages are no stored or promised format.

// marker starts every message. It sets them apart from a login's chatter, and from a password that sudo did not need.
const marker = "@rdma-setup "

type task string

const (
	taskSurvey    task = "survey"
	taskPlan      task = "plan"
	taskApply     task = "apply"
	taskPlacement task = "placement"
	taskReboot    task = "reboot"
	taskDoctor    task = "doctor"
	taskStatus    task = "status"
	taskFirmware  task = "firmware"
	taskPlanUndo  task = "plan-undo"
	taskUndo      task = "undo"
	taskWatch     task = "watch"
	taskReport    task = "report"
	taskRelay     task = "relay"
)

// request goes to all nodes alike. Each finds its own part by its boot ID, since it cannot know what we call it.
type request struct {
	Task               task
	Answers            step.Answers            `json:",omitempty"`
	Own                map[string]step.Answers `json:",omitempty"`
	Only, Skip, Accept []string                `json:",omitempty"`
	Repair             bool                    `json:",omitempty"`
	// Runs are those to undo. With none, all are.
	Runs     []string      `json:",omitempty"`
	Root     string        `json:",omitempty"`
	Interval time.Duration `json:",omitempty"`
	Once     bool          `json:",omitempty"`
	// NoSweeps leaves the queries that load the whole fabric to another node.
	NoSweeps bool `json:",omitempty"`
}

// message is one line from a node. An empty one only shows that the node is alive.
type message struct {
	// Needs is the node's processor type, when it lacks some of our files.
	Needs, Dir string `json:",omitempty"`
	// Doing is new work that the node has begun, and Done how far it is through its steps, from 0 to 1.
	Doing   string        `json:",omitempty"`
	Done    float64       `json:",omitempty"`
	Reply   *reply        `json:",omitempty"`
	Sample  *watch.Sample `json:",omitempty"`
	Relayed *relayed      `json:",omitempty"`
}

type reply struct {
	ID      string
	Failure string              `json:",omitempty"`
	Ports   []fabric.PortStatus `json:",omitempty"`
	// WouldSweep means that the node has left a sweep out, as it was told to.
	WouldSweep bool `json:",omitempty"`
	// PortGUIDs are those of its InfiniBand rails, and of every port that its sweeps have seen.
	PortGUIDs  []uint64 `json:",omitempty"`
	Unexamined []string `json:",omitempty"`

	NeedsPassword bool           `json:",omitempty"`
	Cloud         bool           `json:",omitempty"`
	Addresses     []netip.Prefix `json:",omitempty"`
	GPUs          []hw.GPUPair   `json:",omitempty"`
	Firmware      []hw.Firmware  `json:",omitempty"`

	Previews []change.Preview `json:",omitempty"`
	Pending  []walk.Pending   `json:",omitempty"`
	Changed  int              `json:",omitempty"`
	Run      string           `json:",omitempty"`
	Notes    []string         `json:",omitempty"`
	Reboot   bool             `json:",omitempty"`

	// Report is what a placed step has surveyed.
	Report json.RawMessage `json:",omitempty"`

	Node     *report.Node    `json:",omitempty"`
	Findings []check.Finding `json:",omitempty"`
	Traits   []trait         `json:",omitempty"`
}

// order has one node of a relay start a program or, with no arguments, stop it.
type order struct {
	To             string
	Job            int
	Args           []string `json:",omitempty"`
	EndsWithCaller bool     `json:",omitempty"`
}

// relayed is what came of an order: lines, and in the end a status.
type relayed struct {
	Job    int
	Lines  []string `json:",omitempty"`
	Ended  bool     `json:",omitempty"`
	Status int      `json:",omitempty"`
}

func encode(value any) string {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // every message is of plain types
	}
	return marker + string(body) + "\n"
}

// decode reports whether a line is one of our messages.
func decode(line string, into any) bool {
	body, ours := strings.CutPrefix(line, marker)
	return ours && json.Unmarshal([]byte(body), into) == nil
}
