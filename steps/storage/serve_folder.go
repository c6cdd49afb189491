package storage

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const exportOptions = "rw,sync,root_squash,no_subtree_check"

func exportsFile(folder string) string {
	return "/etc/exports.d/rdma-setup-" + slug(folder) + ".exports"
}

func (s server) planFolder(ctx context.Context, one share) ([]step.Action, error) {
	view, folder := s.look.View, one.path
	var actions []step.Action
	if info, err := view.Stat(folder); err != nil {
		create := step.Run("Make "+folder+", in which every user may keep files", "install", "-d", "-m", "1777", folder).
			UndoneBy(step.Run("Remove "+folder+", if it is empty", "rmdir", "--ignore-fail-on-non-empty", folder).IfPossible())
		create.Irreversible = "Undo leaves any files in " + folder + "."
		actions = append(actions, create)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; a file or a disk is served by nvme, iser or srp", folder)
	} else if err := checkPath(view.Resolve(folder), false); err != nil {
		return nil, fmt.Errorf("%s is a link, and %w", folder, err)
	}
	clients, err := s.networks(ctx)
	if err != nil {
		return nil, err
	}
	file := exportsFile(folder)
	if adminsExports(view)[folder] != nil {
		clients = nil // their own line stays in charge of who may mount it
		if view.Exists(file) {
			actions = append(actions, step.EnsureFile(view, "Leave it to your own export", file, "# Written by rdma-setup.\n")...)
		}
	} else {
		const options = "(" + exportOptions + ")"
		actions = append(actions, step.EnsureFile(view, "Share it with "+text.Few(clients)+", where root counts as nobody", file,
			"# Written by rdma-setup.\n"+folder+" "+strings.Join(clients, options+" ")+options+"\n")...)
	}
	unit := s.service(one)
	unit.Folder, unit.Clients = folder, clients
	unit.Exports = file
	unit.parts, unit.alsoWantedBy = []string{"serve-nfs"}, nfsServer // stopping the server drops its RDMA listener
	unit.unitLines = []string{"Requires=" + nfsServer, "After=" + nfsServer, "RequiresMountsFor=" + folder}
	unit.isUp = unit.isUp && len(actions) == 0
	withdrawals, err := planWithdrawals(ctx, view, one, recordOf(view, one.name()), unit.record)
	return slices.Concat(actions, unit.plan(view), withdrawals), err
}

// adminsExports lists the folders in the admin's own files of exports, each with its clients.
func adminsExports(view *step.View) map[string][]string {
	clients := map[string][]string{}
	for _, file := range append(view.Glob("/etc/exports.d/*.exports"), "/etc/exports") {
		for line := range strings.Lines(strings.ReplaceAll(view.Text(file), "\\\n", " ")) {
			words := strings.Fields(line)
			if folder := path.Clean(strings.Trim(step.First(words), `"`)); path.IsAbs(folder) && !strings.Contains(file, "/rdma-setup-") {
				for _, word := range words[min(1, len(words)-1):] {
					client, _, _ := strings.Cut(word, "(")
					clients[folder] = append(clients[folder], client)
				}
			}
		}
	}
	return clients
}

// networks lists who may mount a folder, by address. A name would stand for a node's management address too.
func (s server) networks(ctx context.Context) ([]string, error) {
	var networks []string
	for _, client := range s.clients {
		if network, err := netip.ParsePrefix(client); err == nil {
			networks = append(networks, network.Masked().String())
		} else {
			found, err := findServer(ctx, s.look, client)
			if err != nil {
				return nil, err
			}
			networks = append(networks, found.address.String())
		}
	}
	if len(networks) == 0 {
		for _, at := range s.own {
			networks = append(networks, at.holder.Address().Masked().String())
		}
	}
	slices.Sort(networks)
	return slices.Compact(networks), nil
}
