package storage

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

const (
	nvmetDir  = "/sys/kernel/config/nvmet/"
	targetDir = "/sys/kernel/config/target/"
	nfsdPorts = "/proc/fs/nfsd/portlist"
)

// listens reports whether the kernel serves a share over RDMA now.
func listens(view *step.View, s share) bool {
	settings := recordOf(view, s.name())
	switch {
	case !settings.exists():
		return false
	case s.protocol == nfs:
		return strings.Contains(view.Text(nfsdPorts), "rdma ") && len(exportedTo(view, s.path)) > 0
	case s.protocol == nvme:
		return view.LinkName(nvmetDir+"ports/"+settings.Port+"/subsystems/"+settings.NQN) != ""
	case s.protocol == iser:
		return view.Text(targetDir+"iscsi/"+settings.IQN+"/tpgt_1/np/"+settings.Address+":"+settings.Port+"/iser") == "1"
	}
	return view.Exists(targetDir+"srpt/0x"+settings.Target+"/tpgt_1/lun/lun_"+settings.LUN) &&
		view.Text(targetDir+"srpt/discovery_auth/rdma_cm_port") == settings.Port
}

// isAttached reports whether the kernel has a remote, which the record describes.
func isAttached(view *step.View, r remote, settings record) bool {
	if r.protocol == nfs {
		mounted, _ := mountAt(view, resolvedMountpoint(r, settings))
		return mounted.IsNFS()
	}
	return slices.ContainsFunc(connections(view, r.protocol, settings), func(name string) bool { return isLive(view, r.protocol, name) })
}

// resolvedMountpoint is where a remote's script mounts it, with links followed as they were when that was written.
func resolvedMountpoint(r remote, settings record) string {
	return cmp.Or(settings.Mountpoint, r.mountpoint)
}

// isLive tells a connection that leads to disks from one that the kernel is still making, or is trying to get back.
// A state that cannot be read is not held against it.
func isLive(view *step.View, p protocol, connection string) bool {
	is := func(file, good string) bool { return cmp.Or(view.Text(file), good) == good }
	switch p {
	case nvme:
		// "nvme discover" has a controller of its own for as long as it asks.
		dir := "/sys/class/nvme/" + connection
		return is(dir+"/state", "live") && !strings.Contains(view.Text(dir+"/subsysnqn"), "discovery")
	case iser:
		sessions := view.Glob("/sys/class/scsi_host/" + connection + "/device/session*")
		return len(sessions) == 0 || is("/sys/class/iscsi_session/"+path.Base(sessions[0])+"/state", "LOGGED_IN")
	case srp:
		return is("/sys/class/srp_remote_ports/port-"+strings.TrimPrefix(connection, "host")+":1/state", "running")
	case nfs:
	}
	return true
}

// connections lists the controllers or SCSI hosts that lead to a server over RDMA, by the kernel's own account of their transport.
func connections(view *step.View, p protocol, settings record) []string {
	server := settings.Server
	var found []string
	switch p {
	case nvme:
		for _, dir := range view.Glob("/sys/class/nvme/*") {
			if view.Text(dir+"/transport") == "rdma" && strings.HasPrefix(view.Text(dir+"/address"), "traddr="+server+",") {
				found = append(found, path.Base(dir))
			}
		}
	case iser:
		for _, dir := range view.Glob("/sys/class/iscsi_connection/*") {
			parts := strings.Split(view.Resolve(dir), "/")
			i := slices.IndexFunc(parts, func(part string) bool { return view.Text("/sys/class/scsi_host/"+part+"/proc_name") == "iscsi_iser" })
			if i >= 0 && view.Text(dir+"/persistent_address") == server {
				found = append(found, parts[i])
			}
		}
	case srp:
		for _, dir := range view.Glob("/sys/class/scsi_host/*") {
			if view.Text(dir+"/ioc_guid") == "0x"+settings.GUID {
				found = append(found, path.Base(dir))
			}
		}
	case nfs:
	}
	return found
}

// timedOut is the exit status of the program timeout when the time has passed.
const timedOut = 124

var silenceQuery = step.NewQuery(15*time.Second, "timeout", "stat", "--file-system")

// serverIsSilent asks a mount for its free space, which no cache can answer. NFS has no keep-alive that would tell.
func serverIsSilent(ctx context.Context, view *step.View, point string) bool {
	_, err := view.Query(ctx, "timeout", "5", "stat", "--file-system", "--", point)
	exit, failed := errors.AsType[*host.ExitError](err)
	return failed && exit.Status == timedOut
}

// With multipath, the disk nvme0n1 is listed as nvme0c1n1 under its controller.
var namespace = lazy.Regexp(`^(nvme\d+)(?:c\d+)?(n\d+)$`)

// disksOf lists the devices that a remote's connections lead to.
func disksOf(view *step.View, p protocol, settings record) (disks []string) {
	for _, connection := range connections(view, p, settings) {
		for _, name := range view.List("/sys/class/nvme/" + connection) {
			if match := namespace().FindStringSubmatch(name); match != nil {
				disks = append(disks, "/dev/"+match[1]+match[2])
			}
		}
		for _, session := range []string{"", "session*/"} {
			for _, block := range view.Glob("/sys/class/scsi_host/" + connection + "/device/" + session + "target*/*/block/*") {
				disks = append(disks, "/dev/"+path.Base(block))
			}
		}
	}
	return disks
}

// remoteFor is how another node attaches a share of this one's.
func remoteFor(view *step.View, s share) remote {
	r := remote{protocol: s.protocol, host: recordOf(view, s.name()).Address}
	switch s.protocol {
	case nfs:
		r.folder, r.mountpoint = s.path, s.path
	case srp:
		r.guid = strings.TrimPrefix(view.Text("/sys/module/ib_srpt/parameters/srpt_service_guid"), "0x")
	case nvme, iser:
	}
	return r
}

// ownShares lists what this node is meant to serve. A script whose first start failed does not count.
func ownShares(view *step.View) []share {
	var shares []share
	for _, name := range view.List(scriptDir) {
		if s, err := parseShare(recordOf(view, name).Share); err == nil && isEnabled(view, name) {
			shares = append(shares, s)
		}
	}
	return shares
}

// ownRemotes lists what this node's scripts attach.
func ownRemotes(view *step.View) []remote {
	var remotes []remote
	for _, name := range view.List(scriptDir) {
		if r, err := parseRemote(recordOf(view, name).Remote); err == nil && isEnabled(view, name) {
			remotes = append(remotes, r)
		}
	}
	return remotes
}
