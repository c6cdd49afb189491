package benchmark

import (
	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// PlannedPath is a rail that a measurement would use.
type PlannedPath struct {
	Device      string `json:"device"`
	Port        int    `json:"port"`
	PeerDevice  string `json:"peer_device"`
	PeerPort    int    `json:"peer_port"`
	Address     string `json:"address,omitempty"`
	PeerAddress string `json:"peer_address,omitempty"`
	// CeilingGbps is the most that its link and slots could carry. Nothing has been measured.
	CeilingGbps float64        `json:"ceiling_gbps,omitempty"`
	Commands    []string       `json:"commands"`
	Failure     *check.Finding `json:"failure,omitempty"`
}

// Planned is what a measurement would do.
type Planned struct {
	Paths    []PlannedPath
	Unpaired []string
	Report   step.Report
}

// Plan says what a measurement would do between two nodes, and starts nothing. For one against itself, pass it twice.
func Plan(m Measurement, here, there bench.Node) (Planned, error) {
	here, there = m.narrow(here, there)
	pairing, err := bench.FindRails(here, there)
	if len(pairing.Rails) == 0 || len(pairing.Usable()) > 0 && err != nil {
		return Planned{}, err
	}
	tests, testsErr := m.tests(pairing.Rails[0].Operation())
	if testsErr != nil {
		return Planned{}, testsErr
	}
	planned := Planned{Unpaired: pairing.Unpaired}
	for _, rail := range pairing.Rails {
		result := rail.Result()
		path := PlannedPath{
			Device: result.Device, Port: result.Port, PeerDevice: result.PeerDevice, PeerPort: result.PeerPort,
			Address: rail.Client.Address(), PeerAddress: rail.Server.Address(), Commands: []string{}, Failure: rail.Fault,
		}
		name := result.Name() + " to " + rail.Server.Port.Name()
		if rail.Fault != nil {
			planned.Report.Add(step.Bad, name, rail.Fault.Observed)
		} else {
			path.CeilingGbps = tests[0].Ceiling(rail.Path)
			for _, test := range tests {
				server, client := test.Commands(rail.Path)
				path.Commands = append(path.Commands, host.Quote(server), host.Quote(client))
			}
			planned.Report.Add(step.Neutral, name, path.describe(rail.Path))
		}
		planned.Paths = append(planned.Paths, path)
	}
	planned.Report.Lead = "A test from " + here.Name + " to " + there.Name + " would use " + text.Count(len(pairing.Rails), "rail") + "."
	planned.Report.Notes = append(unpairedNotes(pairing), "Nothing was measured.")
	return planned, nil
}

func (p PlannedPath) describe(path bench.Path) string {
	words := "by the fabric's own addresses"
	if p.Address != "" && p.PeerAddress != "" {
		words = p.Address + " to " + p.PeerAddress
	}
	if path.Client.Port.InfiniBand {
		words = "by LID"
		if handshake := path.Handshake(); !handshake.IsLoopback() {
			words += ", after a handshake with " + handshake.String()
		}
	}
	if p.CeilingGbps > 0 {
		words += "; ceiling " + text.Figure(p.CeilingGbps) + " Gb/s"
	}
	return words
}

func unpairedNotes(pairing bench.Pairing) []string {
	if len(pairing.Unpaired) == 0 {
		return nil
	}
	return []string{"Left out, for lack of a rail at the other end: " + text.List(pairing.Unpaired, "and") + "."}
}
