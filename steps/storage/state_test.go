package storage

import (
	"testing"

	"rdma-setup/internal/host"
)

func TestOnlyALiveConnectionCountsAsAttached(t *testing.T) {
	const (
		controller = "/sys/class/nvme/nvme0/transport: rdma\n/sys/class/nvme/nvme0/address: traddr=192.0.2.1,trsvcid=4420\n"
		session    = "/sys/class/scsi_host/host2/proc_name: iscsi_iser\n/sys/class/scsi_host/host2/device/session1/uevent:\n" +
			"/sys/class/iscsi_connection/connection1:0 -> ../../devices/host2/session1/connection1:0\n" +
			"/sys/devices/host2/session1/connection1:0/persistent_address: 192.0.2.1\n"
		target = "/sys/class/scsi_host/host3/ioc_guid: 0x0002c90300000001\n"
	)
	for _, c := range []struct {
		protocol      protocol
		machine, more string
		want          bool
	}{
		{nvme, controller, "/sys/class/nvme/nvme0/state: live", true},
		{nvme, controller, "", true},
		{nvme, controller, "/sys/class/nvme/nvme0/state: connecting", false},
		{nvme, controller, "/sys/class/nvme/nvme0/subsysnqn: nqn.2014-08.org.nvmexpress.discovery", false},
		{iser, session, "/sys/class/iscsi_session/session1/state: LOGGED_IN", true},
		{iser, session, "/sys/class/iscsi_session/session1/state: FAILED", false},
		{srp, target, "/sys/class/srp_remote_ports/port-3:1/state: running", true},
		{srp, target, "/sys/class/srp_remote_ports/port-3:1/state: fail-fast", false},
	} {
		settings := record{Server: "192.0.2.1", GUID: "0002c90300000001"}
		if got := isAttached(host.FromListing(c.machine+c.more), remote{protocol: c.protocol}, settings); got != c.want {
			t.Errorf("%s with %q: attached is %v", c.protocol, c.more, got)
		}
	}
}
