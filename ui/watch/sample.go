// Package watch follows what RDMA ports do from second to second, and words that as a dashboard.
package watch

import (
	"time"

	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/check"
)

// Sample is one moment of one node.
type Sample struct {
	Node string    `json:"node"`
	Time time.Time `json:"time"`
	// Seconds is the time over which the rates were measured. It is 0 in the first sample, which has none.
	Seconds float64 `json:"seconds"`
	Ports   []Port  `json:"ports"`
	// Events holds what has happened since the sample before.
	Events []Event `json:"events"`
}

// Port is one moment of one port.
type Port struct {
	fabric.PortStatus
	// SendGbps and ReceiveGbps are nil where they could not be measured.
	SendGbps    *float64 `json:"send_gbps"`
	ReceiveGbps *float64 `json:"receive_gbps"`
	// Caveat says why they are missing, or what else they include.
	Caveat string `json:"caveat,omitempty"`
	// Counters holds those of its counters of trouble that are not zero.
	Counters  []Count   `json:"counters"`
	Processes []Process `json:"processes"`
}

// Count is one counter of trouble.
type Count struct {
	Name  string        `json:"name"`
	Kind  counters.Kind `json:"kind"`
	Means string        `json:"means"`
	Total uint64        `json:"total"`
	// Growth is since the watch began, and Recent within the last minute.
	Growth uint64 `json:"growth"`
	Recent uint64 `json:"recent"`
	// Full means that the counter has stopped at its greatest value.
	Full bool `json:"full,omitempty"`
}

// Process holds a device open. One with no ID is a part of the kernel, such as NFS.
type Process struct {
	PID  int    `json:"pid,omitempty"`
	Name string `json:"name"`
}

// Event is something that has changed.
type Event struct {
	Time     time.Time      `json:"time"`
	Node     string         `json:"node,omitempty"`
	Port     string         `json:"port"`
	Severity check.Severity `json:"severity"`
	// What goes on from the port's name.
	What string `json:"what"`
}

// gone is the state of a port whose device has vanished.
const gone = "GONE"
