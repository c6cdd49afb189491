package storage

import (
	"fmt"
	"net/netip"
	"strconv"

	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

var (
	serveKey = step.ListKey{
		Name:    "storage.serve",
		About:   "what to serve: nfs:FOLDER, or nvme:, iser: or srp: and then a disk or a file; after an NVMe or iSER disk, its clients",
		Check:   vetWith(parseShare),
		Names:   nameShare,
		PerNode: true,
	}
	attachKey = step.ListKey{
		Name:       "storage.attach",
		About:      `what to attach: "nfs://HOST/FOLDER MOUNTPOINT", nvme://HOST, iser://HOST or srp://HOST`,
		Check:      vetWith(parseRemote),
		Names:      nameRemote,
		NamesNodes: true,
	}
	offersKey = step.ListKey{
		Name:    "storage.offers",
		About:   "the folders that the leader of a cluster run serves",
		Check:   vetWith(parseRemote),
		PerNode: true,
		Role:    step.Scratch,
	}
	clientsKey = step.ListKey{
		Name:    "storage.clients",
		About:   "the hosts or networks to serve folders to, and the hosts for each disk that names none",
		Default: "The fabric's networks",
		Check:   checkClient,
		PerNode: true,
	}
	srpClientsKey = step.ListKey{
		Name:    "storage.srp_clients",
		About:   "the hosts that may attach by SRP, or their ports' GUIDs",
		Default: "The hosts in storage.clients, or else the benchmark's peer",
		Check:   checkHost,
		PerNode: true,
	}
	interfaceKey = step.TextKey{
		Name:    "storage.interface",
		About:   "the interface to serve on",
		Default: "The fabric's",
		Check:   fabric.CheckInterfaceName,
		PerNode: true,
	}
	sizeKey = step.NumberKey{
		Name:    "storage.size",
		About:   "the size in GiB of a disk's file that does not exist yet",
		Default: "1",
		Check:   checkSize,
		PerNode: true,
	}
	serverKey = step.TextKey{
		Name:    "storage.server",
		About:   "the node that serves, in a cluster run",
		Default: "The first",
		Check:   checkHost,
		PerNode: true,
	}
	rdsKey = step.TextKey{
		Name:       "storage.rds",
		About:      "a node to send an RDS message to, which has the kernel feature rds-rdma",
		Check:      checkHost,
		MayBeEmpty: true,
		NamesNodes: true,
		PerNode:    true,
	}
)

func vetWith[T any](parse func(string) (T, error)) func(string) error {
	return func(answer string) error {
		_, err := parse(answer)
		return err
	}
}

func checkClient(answer string) error {
	if network, err := netip.ParsePrefix(answer); err == nil && network.Addr().Is4() && network.Bits() >= 8 {
		return nil
	} else if err == nil {
		return fmt.Errorf("%s is not one site's IPv4 network", answer)
	}
	return checkHost(answer)
}

func checkSize(answer string) error {
	if size, err := strconv.Atoi(answer); err != nil || size < 1 || size > 1<<20 {
		return fmt.Errorf("%q is not a size in GiB, such as 100", answer)
	}
	return nil
}
