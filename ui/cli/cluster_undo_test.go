package cli

import (
	"fmt"
	"testing"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/ui/cluster"
)

func TestUndoOffersOnlyThePeersOfTheRunsThatItTookBack(t *testing.T) {
	hour := func(n int) time.Time { return time.Unix(int64(n)*3600, 0) }
	runs := []change.PastRun{{ID: "second", Time: hour(3)}, {ID: "first", Time: hour(1)}}
	peers := []cluster.PeerRun{{Node: "a", Run: "1", Time: hour(2)}, {Node: "b", Run: "2", Time: hour(4)}}
	for run, want := range map[string]string{"": "map[a:[1] b:[2]]", "second": "map[b:[2]]", "first": "map[a:[1]]"} {
		if got := fmt.Sprint(peersOf(peers, runs, run)); got != want {
			t.Errorf("for the run %q: %s", run, got)
		}
	}
}
