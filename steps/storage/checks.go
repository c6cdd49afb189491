package storage

import (
	"context"
	"net/netip"
	"path"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// checks look at all storage. ownChecks look only at what this step has set up, and are part of its proof.
func checks(exam *step.Exam) []step.Check    { return examination{exam, true}.checks() }
func ownChecks(exam *step.Exam) []step.Check { return examination{exam, false}.checks() }

type examination struct {
	*step.Exam
	othersToo bool
}

func (e examination) checks() []step.Check {
	return []step.Check{{
		Code: "storage.not-listening", Severity: step.Fail, Step: "storage",
		Why:  "A server that does not listen for RDMA refuses such clients, or leaves them to use TCP.",
		Look: e.findDeafServers,
	}, {
		Code: "storage.stale", Severity: step.Warn, Step: "storage",
		Why:  "Storage goes by addresses, and the fabric's have changed since it was set up.",
		Look: e.findStale,
	}, {
		Code: "storage.disk-used-twice", Severity: step.Fail,
		Why:  "A server activates the LVM or RAID that a client has put on a disk, unless it is told not to. Two writers destroy the data.",
		Look: e.findDisksUsedHere,
	}, {
		Code: "storage.open-disk", Severity: step.Warn,
		Why:  "Every node that can reach its address can read it and overwrite it.",
		Look: e.findOpenDisks,
	}, {
		Code: "storage.export-wider", Severity: step.Warn,
		Why:  "The running server has an export that none of its files has, so those files do not tell who can mount the folder.",
		Look: e.findWiderExports,
	}, {
		Code: "storage.not-attached", Severity: step.Warn, Step: "storage",
		Why:  "This node keeps trying, so the server is away, or refuses it. A program that uses the storage waits meanwhile.",
		Look: e.findMissing,
	}, {
		Code: "storage.mount-on-tcp", Severity: step.Warn,
		Why:  "NFS works over TCP without a word, but more slowly and at a cost to the processor. Mounts of one server share a connection.",
		Look: e.findTCPMounts,
	}}
}

func (e examination) findDeafServers(_ context.Context, found *step.Collector) {
	view := e.View
	own := ownShares(view)
	for _, s := range own {
		switch {
		case !view.Exists("/proc/mounts") || listens(view, s):
		case s.protocol == nfs && view.Int("/proc/fs/nfsd/threads") <= 0:
			found.Add(s.path, "systemctl start nfs-server rdma-setup-"+s.name(),
				"%s is not being served, because the NFS server is stopped.", s.path)
		default:
			found.Add(s.path, "See why with \"journalctl -u rdma-setup-"+s.name()+"\".",
				"%s is not being served by %s.", s.path, s.protocol.facts().Title)
		}
	}
	if !e.othersToo || !e.FabricWorks() || len(own) > 0 {
		return
	}
	if ports := view.Text(nfsdPorts); ports != "" && !strings.Contains(ports, "rdma") && view.Text("/var/lib/nfs/etab") != "" {
		asked := slices.Contains([]string{"y", "yes", "on", "true", "1", "20049"},
			host.Setting(view.Text("/etc/nfs.conf"), "nfsd", "rdma"))
		found.Add("NFS", "Load rpcrdma, set rdma=y under [nfsd] in /etc/nfs.conf, and restart the server.",
			"This node's NFS server listens only for TCP.").When(!asked, step.Info).When(asked, step.Warn)
	}
	for _, file := range view.Glob(targetDir + "iscsi/*/tpgt_*/np/*/iser") {
		if portal := path.Base(path.Dir(file)); view.Text(file) == "0" {
			found.Add(portal, "In targetcli, run \"enable_iser true\" on that portal.", "The iSCSI portal %s listens only for TCP.", portal).
				When(true, step.Info)
		}
	}
	transports := view.Glob(nvmetDir + "ports/*/addr_trtype")
	if len(transports) > 0 && !slices.ContainsFunc(transports, func(file string) bool { return view.Text(file) == "rdma" }) {
		found.Add("NVMe", "Add a port with the transport rdma.", "This node's NVMe target does not listen for RDMA.").When(true, step.Info)
	}
}

func (e examination) findStale(_ context.Context, found *step.Collector) {
	// A node with no address at all has another fault, and a copy of a machine may not show them.
	if _, err := servingEndpoints(e.Survey, ""); err != nil || !e.othersToo || !e.RunsPrograms() {
		return
	}
	for _, s := range ownShares(e.View) {
		address := recordOf(e.View, s.name()).Address
		if !slices.ContainsFunc(e.Addresses(), func(own step.Address) bool { return own.Prefix.Addr().String() == address }) {
			found.Add(s.path, "If the new addresses are meant, run \"rdma-setup apply --yes --only storage\".",
				"%s was set up on %s, which this node no longer has.", s.path, address)
		}
	}
	for _, r := range ownRemotes(e.View) {
		server, _ := netip.ParseAddr(recordOf(e.View, r.name()).Server)
		if _, isReached := reachedOverRDMA(e.Survey, server); !isReached {
			found.Add(r.host, "Give its server's new address in storage.attach, and apply that with --accept cut-storage.",
				"%s goes by an address that no rail leads to any more.", text.Capitalise(nameRemote(r.String())))
		}
	}
}

func (e examination) findDisksUsedHere(_ context.Context, found *step.Collector) {
	for _, s := range ownShares(e.View) {
		if name := blockName(e.View, recordOf(e.View, s.name()).Disk); name != "" {
			if use := useOfParts(e.View, name, mountedOrBuiltOn); use != "" {
				found.Add(s.path, "Unmount or deactivate that here. Then hide the disk from this node: with global_filter in "+
					"/etc/lvm/lvm.conf, or \"AUTO -all\" in mdadm.conf.", "%s is served to another node, but %s here.", s.path, use)
			}
		}
	}
}

func (e examination) findOpenDisks(_ context.Context, found *step.Collector) {
	for _, s := range ownShares(e.View) {
		if e.othersToo && isOpen(e.View, s) {
			found.Add(s.path, "Name its client in storage.serve, as \""+s.String()+" NODE\", and apply that.", "%s admits every host.", s.path).
				When(recordOf(e.View, s.name()).OpenAccepted, step.Info)
		} else if e.othersToo && remembersVisitors(e.View, recordOf(e.View, s.name())) {
			found.Add(s.path, "Detach its clients for a moment, and run \"rdma-setup apply --yes --only storage\". A reboot does it too.",
				"%s still admits the nodes that attached it while it was open.", s.path)
		}
	}
}

func (e examination) findWiderExports(_ context.Context, found *step.Collector) {
	for _, s := range ownShares(e.View) {
		named := recordOf(e.View, s.name()).admitted()
		if !e.othersToo || s.protocol != nfs || len(named) == 0 || adminsExports(e.View)[s.path] != nil {
			continue
		}
		for _, client := range exportedTo(e.View, s.path) {
			if !slices.Contains(named, client) {
				found.Add(s.path, "Unless you have added it: exportfs -u "+host.Quote([]string{client + ":" + s.path}),
					"%s is also exported to %s.", s.path, client)
			}
		}
	}
}

func (e examination) findMissing(ctx context.Context, found *step.Collector) {
	var own []string
	for _, r := range ownRemotes(e.View) {
		if e.Exists("/proc/mounts") && !isAttached(e.View, r, recordOf(e.View, r.name())) {
			found.Add(r.host, "Run \"rdma-setup doctor\" on "+r.host+". \"journalctl -u rdma-setup-"+r.name()+"\" has each try.",
				"%s is not attached.", r)
		}
		own = append(own, resolvedMountpoint(r, recordOf(e.View, r.name())))
	}
	silent := map[string]bool{} // by server, since each wait is long
	for _, m := range e.Mounts() {
		if !m.IsNFS() || !slices.Contains(own, m.Point) && (!e.othersToo || !m.OverRDMA()) {
			continue
		}
		server, _, _ := strings.Cut(m.Source, ":/")
		silent[server] = silent[server] || serverIsSilent(ctx, e.View, m.Point)
		if silent[server] {
			found.Add(m.Point, "Run \"rdma-setup doctor\" on "+server+".", "%s is mounted, but its server %s does not answer.", m.Point, server)
		}
	}
}

func (e examination) findTCPMounts(_ context.Context, found *step.Collector) {
	var meantForRDMA []string
	for _, r := range ownRemotes(e.View) {
		meantForRDMA = append(meantForRDMA, resolvedMountpoint(r, recordOf(e.View, r.name())))
	}
	for _, m := range e.Fstab() {
		if m.OverRDMA() && e.othersToo {
			meantForRDMA = append(meantForRDMA, m.Point)
		}
	}
	for _, m := range e.Mounts() {
		if !m.IsNFS() || m.OverRDMA() {
			continue
		}
		server, _ := netip.ParseAddr(m.Option("addr"))
		onFabric := slices.ContainsFunc(e.RailLinks(), func(link hw.Link) bool { return link.Holder().Address().Contains(server) })
		if slices.Contains(meantForRDMA, m.Point) {
			found.Add(m.Point, "Unmount all that comes from that server, and mount this one first. If it stays on TCP, run doctor on the server.",
				"%s was meant to use RDMA, but is mounted over TCP.", m.Point)
		} else if onFabric && e.othersToo {
			found.Add(m.Point, "If its server listens for RDMA, mount it with the options rdma,port=20049.",
				"%s is mounted over TCP, although its server is on the fabric.", m.Point).When(true, step.Info)
		}
	}
}
