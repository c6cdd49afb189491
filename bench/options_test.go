package bench

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
)

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		test    string
		options Options
		says    string
	}{
		{"write_lat", Options{QueuePairs: 2}, "--qps is only for bandwidth"},
		{"atomic", Options{Size: 64}, "8 bytes"},
		{"write", Options{Multicast: true}, "send tests"},
		{"send", Options{Multicast: true, Extra: []string{"-R"}}, "connection manager"},
		{"send_bw", Options{Bidirectional: true, RateLimit: "1Gb/s"}, "bidirectional send"},
		{"read", Options{Sweep: true, Seconds: 3}, "sweep"},
		{"read", Options{Iterations: 4}, "from 5"},
		{"read", Options{RateLimit: "10"}, "its unit"},
		{"read", Options{RateLimit: "10GB/s"}, "its unit"},
		{"read", Options{Extra: []string{"-s64"}}, "give --size"},
	} {
		tests, _ := Named([]string{c.test})
		if _, err := With(tests, c.options); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s %+v: %v", c.test, c.options, err)
		}
	}
}

// The pairs are those that perftest's own parser refuses.
func TestNoAcceptedCommandHasFlagsThatClash(t *testing.T) {
	path := pathBetween(t, roce("a", "192.0.2.1", 3, ""), roce("b", "192.0.2.2", 3, ""))
	clashes := []string{"_lat -q", "_lat -b", "_lat -N", "_lat --run_infinitely", "_lat --rate_limit", "_bw -H", "_bw -U", "_bw -C",
		"ib_atomic -s", "ib_atomic -a",
		"ib_atomic --rate_limit", "ib_read -r", "ib_write -g", "-a -D", "-n -D", "-g -b", "--run_infinitely --rate_limit",
		"ib_send -b --run_infinitely", "ib_send -b --rate_limit", "raw -x", "raw -a"}
	seeded.Check(t, 2000, func(t *rapid.T) {
		rarely := func(label string) bool { return rapid.IntRange(0, 4).Draw(t, label) == 4 }
		number := func(label string) int { return rapid.SampledFrom([]int{0, 0, 0, 0, 8}).Draw(t, label) }
		rate := rapid.SampledFrom([]string{"", "", "", "", "5pps"}).Draw(t, "rate")
		tests, err := With(Pair(operations...),
			Options{Size: number("size"), Iterations: number("iterations"), Seconds: number("seconds"), QueuePairs: number("qps"),
				RxDepth: number("rx"), Sweep: rarely("sweep"), Bidirectional: rarely("both"), NoPeak: rarely("peak"),
				Histogram: rarely("histogram"), Unsorted: rarely("unsorted"),
				Cycles: rarely("cycles"), Multicast: rarely("multicast"), RateLimit: rate})
		if err != nil {
			return
		}
		for _, test := range tests {
			_, client := test.Commands(path)
			for _, clash := range clashes {
				if !slices.ContainsFunc(strings.Fields(clash), func(word string) bool {
					return !slices.ContainsFunc(client, func(arg string) bool {
						return flagOf(arg) == word || word[0] != '-' && strings.Contains(arg, word)
					})
				}) {
					t.Fatalf("%s in %v", clash, client)
				}
			}
		}
	})
}
