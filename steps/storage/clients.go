package storage

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

// attachedClients asks the target who has a served disk. It fails where it cannot tell.
func attachedClients(ctx context.Context, view *step.View, p protocol, settings record) (clients []string, err error) {
	switch p {
	case iser:
		// These lists have the sessions over plain TCP too.
		group := targetDir + "iscsi/" + settings.IQN + "/tpgt_1/"
		clients = strings.Fields(strings.ReplaceAll(view.Text(group+"dynamic_sessions"), "\x00", ""))
		for _, file := range view.Glob(group + "acls/*/info") {
			if !strings.HasPrefix(view.Text(file), "No active") {
				clients = append(clients, path.Base(path.Dir(file)))
			}
		}
	case srp:
		// The file can be read only while that initiator is logged in, by whichever way.
		// See target_stat_iport_port_ident_show in Linux 6.1, drivers/target/target_core_stat.c.
		acls := targetDir + "srpt/0x" + settings.Target + "/tpgt_1/acls/"
		for _, initiator := range view.List(acls) {
			if view.Text(acls+initiator+"/lun_"+settings.LUN+"/statistics/scsi_att_intr_port/port_ident") != "" {
				clients = append(clients, strings.TrimPrefix(initiator, "0x"))
			}
		}
	case nvme:
		return nvmeClients(ctx, view, settings)
	case nfs:
	}
	return clients, nil
}

var connectedFrom = lazy.Regexp(`state CONNECT .*src-addr \S+:(\d+) dst-addr \[?(\S+?)\]?:\d+`)

// nvmeClients goes by the target's own list, which Linux has had since 6.11. Before that, there is only the list of
// connections, which all disks share, and the log, which says to which disks a client has ever connected.
// Those lines come from fabrics-cmd.c and configfs.c in Linux 6.1, drivers/nvme/target.
func nvmeClients(ctx context.Context, view *step.View, settings record) (clients []string, err error) {
	if !view.Exists(nvmetDir + "subsystems/" + settings.NQN) {
		return nil, nil
	}
	for _, link := range view.Glob(nvmetDir + "ports/*/subsystems/" + settings.NQN) {
		if port := path.Base(path.Dir(path.Dir(link))); port != settings.Port {
			return nil, errors.New("it is served on your own NVMe port " + port + " as well")
		}
	}
	if controllers := "/sys/kernel/debug/nvmet/" + settings.NQN; view.Exists(controllers) {
		for _, file := range view.Glob(controllers + "/ctrl*/hostnqn") {
			clients = append(clients, view.Text(file))
		}
		return clients, nil
	}
	log, _ := view.Query(ctx, "dmesg", "--notime")
	added := strings.LastIndex(log, "adding nsid 1 to subsystem "+settings.NQN)
	if added >= 0 && !strings.Contains(log[added:], "for subsystem "+settings.NQN+" ") {
		return nil, nil
	}
	list, err := view.Query(ctx, "rdma", "resource", "show", "cm_id")
	for _, match := range connectedFrom().FindAllStringSubmatch(list, -1) {
		if match[1] == settings.Port && !slices.Contains(clients, match[2]) {
			clients = append(clients, match[2])
		}
	}
	return clients, err
}

// planWithdrawals shuts out those whom one record of a share has admitted, and the next does not.
// It names each of them, so that whatever else the running server allows stays as it is.
func planWithdrawals(ctx context.Context, view *step.View, one share, from, to record) ([]step.Action, error) {
	if !from.exists() {
		return nil, nil
	}
	attached, unknown := attachedClients(ctx, view, one.protocol, from)
	// An NVMe target may tell only the addresses that it is connected to, and any of them could be any client.
	isAddress := func(client string) bool { return one.protocol == nvme && !nvme.isInitiator(client) }
	inDoubt := unknown != nil || slices.ContainsFunc(attached, isAddress)
	earlier := from.admitted()
	switch {
	case one.protocol == iser && len(to.Initiators) == 0:
		return nil, nil // an open disk shuts nobody out
	case one.protocol == nvme && len(to.Initiators) == 0:
		attached, inDoubt = nil, false // nor does this one, but it may have no list of clients
	case one.protocol.admitsByName() && len(from.Initiators) == 0:
		earlier = append(view.List(targetDir+"iscsi/"+from.IQN+"/tpgt_1/acls"), slices.DeleteFunc(slices.Clone(attached), isAddress)...)
	}
	var actions []step.Action
	for _, client := range earlier {
		switch {
		case slices.Contains(to.admitted(), client):
		case slices.Contains(attached, client) || inDoubt:
			verb := map[bool]string{true: " may have ", false: " has "}[inDoubt]
			return nil, inUse.Finding(one.path, client+verb+one.path+" attached, and would be cut off.",
				"Detach the disk first, or keep that node among its clients.")
		default:
			actions = append(actions, withdraw(view, one, from, client)...)
		}
	}
	return actions, nil
}

func withdraw(view *step.View, one share, settings record, client string) []step.Action {
	var isAdmitted bool
	var command []string
	switch one.protocol {
	case nfs:
		isAdmitted = slices.Contains(exportedTo(view, one.path), client) && !slices.Contains(adminsExports(view)[one.path], client)
		command = []string{"exportfs", "-u", client + ":" + one.path}
	case nvme:
		link := nvmetDir + "subsystems/" + settings.NQN + "/allowed_hosts/" + client
		isAdmitted, command = view.LinkName(link) != "", []string{"rm", link}
	case iser:
		isAdmitted = view.Exists(targetDir + "iscsi/" + settings.IQN + "/tpgt_1/acls/" + client)
		command = targetcli("/iscsi/"+settings.IQN+"/tpg1/acls", "delete", client)
	case srp:
		isAdmitted = view.Exists(targetDir + "srpt/0x" + settings.Target + "/tpgt_1/acls/0x" + client)
		command = targetcli("/srpt/ib."+settings.Target+"/acls", "delete", "ib."+client)
	}
	if !isAdmitted {
		return nil
	}
	return []step.Action{step.Run("Stop serving "+one.path+" to "+client, command...)}
}

func targetcli(args ...string) []string {
	return append([]string{"env", "TARGETCLI_HOME=/run/rdma-setup-targetcli", "targetcli"}, args...)
}

// exports lists what the running NFS server exports: the clients of each folder.
func exports(view *step.View) map[string][]string {
	clients := map[string][]string{}
	for line := range strings.Lines(view.Text("/var/lib/nfs/etab")) {
		if folder, rest, ok := strings.Cut(line, "\t"); ok {
			client, _, _ := strings.Cut(rest, "(")
			clients[folder] = append(clients[folder], client)
		}
	}
	return clients
}

func exportedTo(view *step.View, folder string) []string { return exports(view)[view.Resolve(folder)] }
