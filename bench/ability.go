package bench

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

var versionLine = lazy.Regexp(`Version: *(\d+\.\d+)`)

// protocolBreaks are the versions at which perftest's handshake changed, in the numbers that it prints.
var protocolBreaks = []float64{5.3, 5.7}

// Version is the number that a node's perftest prints, which is not its release's name. It is "" if there is none.
func Version(ctx context.Context, node Node) string {
	output, _ := node.View.Query(ctx, "ib_write_bw", "--version") // it always ends with status 1
	if match := versionLine().FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

// CheckVersions makes sure that both nodes have a perftest, and that the two can talk.
func CheckVersions(ctx context.Context, client, server Node) error {
	nodes := []Node{client}
	if server.Typist == nil && server.View != client.View {
		nodes = append(nodes, server)
	}
	var versions []string
	for _, node := range nodes {
		version := Version(ctx, node)
		if version == "" {
			return cmp.Or[error](ctx.Err(), fault(codeNoPerftest, node.Name, "perftest is not installed on "+node.Name+".",
				"It is the measuring tool, and both ends need it.", "Run rdma-setup on "+node.Name+", and keep perftest in its package list."))
		}
		versions = append(versions, version)
	}
	near, _ := strconv.ParseFloat(versions[0], 64)
	far, _ := strconv.ParseFloat(versions[len(versions)-1], 64)
	for _, limit := range protocolBreaks {
		if near < limit != (far < limit) {
			return fault("bench.versions-differ", server.Name,
				fmt.Sprintf("perftest %s on %s cannot talk to %s on %s.", versions[0], client.Name, versions[1], server.Name),
				fmt.Sprintf("Its handshake changed at version %.2f.", limit),
				"Upgrade the older one; \"rdma-setup userspace build perftest\" makes a current one.")
		}
	}
	return nil
}

// checkAble says why the path cannot carry the test, before anything is started.
func (t Test) checkAble(ctx context.Context, path Path) error {
	for i, end := range []End{path.Client, path.Server} {
		if t.usesGPU(i == 1) && end.Typist == nil {
			if err := t.checkGPU(ctx, end); err != nil {
				return err
			}
		}
		if why := t.obstacle(ctx, path, end); why != "" {
			return fault(codeUnsupported, t.Program(), text.Sentence(t.Title()+" cannot be measured on "+end.Name), why, "Choose another test.")
		}
	}
	return t.checkSource(path)
}

func (t Test) obstacle(ctx context.Context, path Path, end End) string {
	switch {
	case t.Operation == Raw && (end.Typist != nil || path.Loopback()):
		return "Raw Ethernet needs a peer that ssh can reach."
	case end.Typist != nil:
	case t.Operation == Raw && (!end.family.RawEthernet || end.Port.InfiniBand):
		return end.Port.Device + " has no raw Ethernet queues."
	case t.Multicast && (end.device.IWARP || end.transport == srd):
		return string(end.transport) + " has no multicast."
	case t.connectsByCM(path) && (!end.network.IsValid() || end.transport == srd):
		return "The RDMA connection manager needs an IP address on " + end.Port.String() + "."
	case t.Operation == Atomic:
		abilities, _ := end.View.Query(ctx, "ibv_devinfo", "-v", "-d", end.Port.Device)
		if strings.Contains(abilities, "ATOMIC_NONE") {
			return end.Port.Device + " has no atomic operations."
		}
	}
	return ""
}
