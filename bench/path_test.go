package bench

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// roce is a node with one RoCE port, whose IPv4 GID is in the given slot.
func roce(name, address string, slot int, more string) Node {
	const port = "\n/sys/class/infiniband/mlx5_0/ports/1/"
	return Node{Name: name, View: host.FromListing(fmt.Sprintf(port+"state: 4: ACTIVE"+port+"link_layer: Ethernet"+
		port+"gid_attrs/ndevs/0: eth0"+
		port+"gids/0: fe80::1"+port+"gids/%[1]d: ::ffff:%[3]s"+port+"gid_attrs/types/%[1]d: IB/RoCE v1"+
		port+"gids/%[2]d: ::ffff:%[3]s"+port+"gid_attrs/types/%[2]d: RoCE v2\n@ eth0 %[3]s/24\n", slot-1, slot, address) + more)}
}

func TestEachEndGetsItsOwnGIDAndTheServerAFreePort(t *testing.T) {
	path, err := FindPath(roce("a", "192.0.2.1", 3, ""), roce("b", "192.0.2.2", 11, "/proc/net/tcp: 0: 00000000:4853 00000000:0000 0A"))
	if err != nil {
		t.Fatal(err)
	}
	server, client := Test{Operation: Write, Latency: true}.Commands(path)
	if host.Quote(server) != "ib_write_lat -d mlx5_0 -F -x 11 -p 18516 -H" ||
		host.Quote(client) != "ib_write_lat -d mlx5_0 -F -x 3 -p 18516 -H 192.0.2.2" {
		t.Error(server, client)
	}
}

func TestAPeerThatCannotTakePartIsExplained(t *testing.T) {
	const port = "\n/sys/class/infiniband/x/ports/1/"
	for listing, code := range map[string]string{
		"":                      "bench.no-device",
		port + "state: 1: DOWN": "network.no-link",
		port + "state: 4: ACTIVE" + port + "link_layer: Ethernet":   "network.no-address",
		port + "state: 4: ACTIVE" + port + "link_layer: InfiniBand": "bench.no-common-transport",
	} {
		_, err := FindPath(roce("a", "192.0.2.1", 3, ""), Node{Name: "b", View: host.FromListing(listing)})
		if finding, ok := errors.AsType[*check.Finding](err); !ok || finding.Code != code {
			t.Errorf("want %s, got %v", code, err)
		}
	}
}

// card is a node with one InfiniBand port, in a slot that gives it all that it can use.
func card(name, id, rate string, speed float64, width int, more string) Node {
	const device = "\n/sys/class/infiniband/x/"
	vendor, product, _ := strings.Cut(id, ":")
	view := host.FromListing(fmt.Sprintf(device+"ports/1/state: 4: ACTIVE"+device+"ports/1/link_layer: InfiniBand"+device+"ports/1/rate: %s"+
		device+"device/vendor: 0x%s"+device+"device/device: 0x%s"+device+"device/current_link_speed: %g GT/s"+device+"device/current_link_width: %d\n",
		rate, vendor, product, speed, width) + more)
	return Node{Name: name, View: view}
}

func pathBetween(t testing.TB, a, b Node) Path {
	t.Helper()
	path, err := FindPath(a, b)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func clientCommand(t testing.TB, test Test, a, b Node) string {
	_, client := test.Commands(pathBetween(t, a, b))
	return host.Quote(client)
}

func TestEachKindOfDeviceGetsItsOwnFlags(t *testing.T) {
	const device, numa = "\n/sys/class/infiniband/x/", "/sys/devices/system/node/online: " +
		"0-1\n/sys/class/infiniband/x/device/local_cpulist: 8-15\n"
	iwarp := func(id string) Node {
		return Node{Name: "a", View: host.FromListing(device + "node_type: 4: RNIC" + device + "ports/1/state: 4: ACTIVE" + device +
			"ports/1/link_layer: Ethernet" +
			device + "device/vendor: 0x1425" + device + "device/device: 0x" + id + device + "device/net/eth0/dev_port: 0\n@ eth0 192.0.2.1/24")}
	}
	for want, node := range map[string]Node{
		"ib_send_lat -d x -F -R -H 192.0.2.1":              iwarp("5401"),
		"ib_send_lat -d x -F -x 0 -c SRD -H 127.0.0.1":     card("a", "1d0f:efa1", "", 0, 0, ""),
		"taskset -c 8-15 ib_send_lat -d x -F -H 127.0.0.1": card("a", "15b3:101b", "", 0, 0, numa),
		"ib_send_lat -d x -F -H 127.0.0.1":                 card("a", "15b3:101b", "", 0, 0, numa+"/proc/self/status: Cpus_allowed_list: 0-3,7"),
	} {
		if got := clientCommand(t, Test{Operation: Send, Latency: true}, node, node); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	t3 := iwarp("0030")
	if _, err := FindPath(t3, t3); !hasCode(err, "bench.no-loopback") {
		t.Error(err)
	}
}

func TestTheRouteChoosesAmongAddresses(t *testing.T) {
	const port = "/sys/class/infiniband/mlx5_0/ports/1/"
	here := roce("a", "192.0.2.1", 3, port+"gids/5: ::ffff:198.51.100.1\n"+port+"gid_attrs/types/5: RoCE v2\n@ eth0.7 198.51.100.1/24\n"+
		"/proc/net/route: eth0.7 00000000 016433C6 0003 0 0 0 00000000")
	got := clientCommand(t, Test{Operation: Read, Latency: true}, here, roce("b", "203.0.113.2", 3, ""))
	if !strings.Contains(got, "-x 5 ") {
		t.Error(got)
	}
}

func TestVersionsThatCannotTalk(t *testing.T) {
	for far, code := range map[string]string{"Version: 6.24": "", "Version: 5.92": "", "Version: 5.60": "bench.versions-differ",
		"not found": codeNoPerftest} {
		err := CheckVersions(t.Context(), Node{Name: "a", View: host.FromListing("! ib_write_bw: Version: 6.06")},
			Node{Name: "b", View: host.FromListing("! ib_write_bw: " + far)})
		if code == "" && err != nil || code != "" && !hasCode(err, code) {
			t.Errorf("%s: %v", far, err)
		}
	}
}
