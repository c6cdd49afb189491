package storage

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

func planAttach(ctx context.Context, look *step.Look, r remote) ([]step.Action, error) {
	server, err := findServer(ctx, look, r.host)
	if err != nil {
		return nil, err
	}
	facts, address := r.protocol.facts(), server.address.String()
	unit := service{
		name: r.name(), side: facts.Attach, stopsAtShutdown: true,
		description: "attach the disks of " + r.host + " by " + facts.Title,
		start:       "Attach them without mounting them, now", stop: "Detach the disks of " + r.host,
		record: record{Remote: r.String(), Server: address, Port: strconv.Itoa(facts.Port)},
		parts:  []string{"attached", "attach-" + string(r.protocol)},
		// At shutdown, whatever is mounted from the network goes first.
		unitLines: []string{"Wants=remote-fs-pre.target", "Before=remote-fs-pre.target"},
	}
	var actions []step.Action
	switch r.protocol {
	case nfs:
		if actions, err = planMountpoint(look.View, r, address); err != nil {
			return nil, err
		}
		unit.description = "mount " + r.host + ":" + r.folder + " on " + r.mountpoint + " by " + facts.Title
		unit.start, unit.stop, unit.parts = "Mount it now", "Unmount "+r.mountpoint, unit.parts[1:]
		unit.Folder, unit.Mountpoint = r.folder, whereToMount(look.View, r)
	case nvme:
	case iser:
		unit.unitLines = append(unit.unitLines, "Wants=iscsid.service", "After=iscsid.service")
	case srp:
		// A target goes by the GUID of its node's first device. Where that is not the port's own, the answer must give it.
		guid := cmp.Or(r.guid, recordOf(look.View, r.name()).GUID)
		if guid == "" {
			guid, _ = portGUID(ctx, look.View, server.address)
		}
		if guid == "" && look.RunsPrograms() {
			return nil, offFabric.Finding(r.host, r.host+" does not answer.", "Check the address, and that the server is up.")
		}
		port := server.link.Port
		unit.GUID, unit.Device, unit.DevicePort = guid, port.Device, strconv.Itoa(port.Number)
		unit.Card = look.Survey().DeviceNamed(port.Device).PCIAddress
		unit.Link = map[bool]string{true: "InfiniBand", false: "Ethernet"}[port.InfiniBand]
	}
	if err := checkNotTheAdmins(look.View, r, unit.record); err != nil {
		return nil, err
	}
	unit.isUp = isAttached(look.View, r, unit.record)
	return append(actions, unit.plan(look.View)...), nil
}

// checkNotTheAdmins refuses a server whose disks the admin has attached by themselves, since undo would take those too.
func checkNotTheAdmins(view *step.View, r remote, settings record) error {
	theirs := connections(view, r.protocol, settings)
	if r.protocol == iser {
		portal := "/iscsi/nodes/*/" + settings.Server + "," + settings.Port + "*"
		theirs = slices.Concat(theirs, view.Glob("/etc"+portal), view.Glob("/var/lib"+portal))
	}
	if len(theirs) == 0 || recordOf(view, r.name()).exists() {
		return nil
	}
	return inUse.Finding(r.host, "This node is set up to attach the disks of "+r.host+" already ("+text.Few(theirs)+").",
		"Go on with that, or take it away first.")
}

// whereToMount follows the links in a mount point's name, unless something is mounted there, whose server may be away.
func whereToMount(view *step.View, r remote) string {
	point := resolvedMountpoint(r, recordOf(view, r.name()))
	if _, isMounted := mountAt(view, point); isMounted {
		return point
	}
	return view.Resolve(r.mountpoint)
}

func planMountpoint(view *step.View, r remote, address string) ([]step.Action, error) {
	point := r.mountpoint
	mounted, isMounted := mountAt(view, whereToMount(view, r))
	switch {
	case isMounted && view.Exists(scriptDir+r.name()) && mounted.Source == address+":"+r.folder:
		return nil, nil
	case isMounted:
		return nil, inUse.Finding(point, mounted.Source+" is mounted on "+point+" already.", "Unmount that first, or choose another folder.")
	case len(view.List(point)) > 0:
		return nil, inUse.Finding(point, point+" is not empty, and a mount would hide its files.", "Choose an empty folder, or a new one.")
	case view.Exists(point):
		return nil, checkPath(view.Resolve(point), false)
	}
	return []step.Action{step.Run("Make the folder "+point, "mkdir", "-p", point).
		UndoneBy(step.Run("Remove "+point+", if it is empty", "rmdir", "--ignore-fail-on-non-empty", point).IfPossible())}, nil
}
