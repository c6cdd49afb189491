package bench

import (
	"net/netip"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

const edr = "100 Gb/sec (4X EDR)"

// withIPoIB is a node whose InfiniBand port has an IP address, or none, and which ssh reaches at another.
func withIPoIB(name, address, reached string) Node {
	more := "/sys/class/infiniband/x/device/net/ib0/dev_port: 0\n"
	if address != "" {
		more += "@ ib0 " + address
	}
	node := card(name, "15b3:1017", edr, 8, 16, more)
	node.Reached = netip.MustParseAddr(reached)
	return node
}

func TestTheHandshakeGoesWhereTheFirewallIsOpened(t *testing.T) {
	for name, c := range map[string]struct{ client, server, want string }{
		"both have an address":  {"192.0.2.1/24", "192.0.2.2/24", "192.0.2.2"},
		"only the server has":   {"", "192.0.2.2/24", "198.51.100.2"},
		"in different networks": {"203.0.113.1/24", "192.0.2.2/24", "198.51.100.2"},
		"neither has":           {"", "", "198.51.100.2"},
	} {
		path := pathBetween(t, withIPoIB("a", c.client, "198.51.100.1"), withIPoIB("b", c.server, "198.51.100.2"))
		if got := path.Handshake().String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		fix := (&attempt{path: path}).firewallFix()
		if sendsToTheStep := strings.HasPrefix(fix, "Run rdma-setup"); sendsToTheStep != (c.want == "192.0.2.2") {
			t.Errorf("%s: the advice is %q", name, fix)
		}
	}
}

func TestIntelCardsAreAskedForLittleInlineData(t *testing.T) {
	for id, want := range map[string]bool{"8086:1592": true, "15b3:1017": false} {
		path := pathBetween(t, card("a", id, edr, 8, 16, ""), card("b", id, edr, 8, 16, ""))
		for _, test := range Pair(Write, Read, Send) {
			_, client := test.Commands(path)
			if got := strings.Contains(host.Quote(client), "-I 48"); got != (want && test.Latency && test.Operation != Read) {
				t.Errorf("%s: %v", id, client)
			}
		}
	}
}

func TestReadingsOfNothingAreNeverHealthy(t *testing.T) {
	result := Result{Test: Test{Operation: Write}}
	for _, gbps := range []float64{95, 0, 95, 95, 0} {
		result.Rows = append(result.Rows, Row{Bytes: 65536, Gbps: &gbps})
	}
	got := Judge(result, pathBetween(t, card("a", "15b3:1017", edr, 8, 16, ""), card("b", "15b3:1017", edr, 8, 16, "")), nil)
	if got.Grade != Slow || got.Summary != "nothing moved in 2 of 5 readings" {
		t.Errorf("got %+v", got)
	}
}
