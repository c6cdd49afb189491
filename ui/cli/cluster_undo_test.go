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
	for left, want := range []string{"map[a:[1] b:[2]]", "map[b:[2]]", "map[]"} {
		if got := fmt.Sprint(peersOf(peers, runs, runs[2-left:])); got != want {
			t.Errorf("with %d runs left: %s", left, got)
		}
	}
}
