package host

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestGatherKeepsTheOrder(t *testing.T) {
	folder, _ := Directory(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOf(rapid.Int()).Draw(t, "items")
		for _, view := range []*View{folder, FromListing("")} {
			if got := Meanwhile(view, func() []int { return Gather(view, items, func(n int) int { return n }) })(); !slices.Equal(got, items) {
				t.Fatalf("got %v", got)
			}
		}
	})
}
