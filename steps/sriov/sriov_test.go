package sriov_test

import (
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestWhatIsPlanned(t *testing.T) {
	const (
		allowsEight = "PCI/sriov_totalvfs: 8;NET/address: 00:00:5e:00:53:01;"
		inUse       = allowsEight + "PCI/sriov_numvfs: 2;PCI/virtfn0 -> /sys/vf/0000:02:00.2;/sys/vf/0000:02:00.2/driver -> vfio-pci"
		firmware    = "/usr/bin/mstconfig:;$ mstconfig: Configurations:    Next Boot;$ mstconfig:     SRIOV_EN    "
	)
	for name, c := range map[string]struct {
		card        hosttest.Card
		want, never string
	}{
		"InfiniBand":       {hosttest.NDR.With(allowsEight), "give_functions guid|00:02:c9:03:00:00:00:02|sriov@ib1.service", "eth0|destroy-functions|mstconfig"},
		"beside opensm":    {hosttest.NDR.With(allowsEight + "/proc/9/comm: opensm"), "This node runs opensm", ""},
		"Ethernet":         {hosttest.RoCE.With(allowsEight), "give_functions mac|grep -q 00:00:5e:00:53:01", "eth0"},
		"functions in use": {hosttest.RoCE.With(inUse), "destroy-functions|lose the network: 0000:02:00.2|sh 2 /sys/class/net/eth1", ""},
		"off in the firmware": {hosttest.NDR.With(firmware + "False(0);$ mstconfig:     NUM_OF_VFS    0"),
			"--dev 0000:02:00.0 --yes set SRIOV_EN=1 NUM_OF_VFS=4|set SRIOV_EN=0 NUM_OF_VFS=0|change-firmware", "0000:01:00.0|give_functions"},
		"waiting for a reboot": {hosttest.NDR.With(firmware + "True(1);$ mstconfig:     NUM_OF_VFS    8"), "at the next boot", "--yes set"},
		"ConnectX-3":           {hosttest.Card{ID: "1003", Gbps: 56}, "No rail's card offers", "give_functions"},
	} {
		view := host.FromListing(hosttest.Server(hosttest.Management.With(allowsEight+"/run/systemd/system/x:"), c.card))
		steptest.WantWords(t, name, steptest.Planned(t, view, "sriov", step.Answers{"sriov.functions": {"4"}}), c.want, c.never)
	}
}
