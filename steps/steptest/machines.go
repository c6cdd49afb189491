package steptest

import (
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/host/hosttest"
)

// SampleNode is the tour's machine, made changeable: an InfiniBand node on a fabric with no manager.
func SampleNode(t *testing.T) *hosttest.Machine {
	m := hosttest.New(t, assets.Text("sample/node.txt"))
	m.Delete("/var/lib/dpkg/status")
	repository := map[string][]string{"libibverbs1": nil}
	for name := range strings.FieldsSeq("rdma-core ibverbs-providers ibverbs-utils iproute2 rdmacm-utils infiniband-diags perftest " +
		"qperf ibutils opensm") {
		repository[name] = []string{"libibverbs1"}
	}
	m.Apt(repository)
	for _, program := range []string{"lspci", "ibstat", "ibnetdiscover"} {
		m.On(program, hosttest.Missing)
	}
	m.On("dpkg --configure --pending", hosttest.Prints(""))
	m.Add("/usr/bin/rdma-setup:")
	m.On("ibv_devinfo", hosttest.Prints("hca_id:\tmlx5_0"))
	m.On("sminfo", hosttest.Fails(NoManager))
	m.On("saquery", hosttest.Fails(NoAdministrator))
	m.On("modprobe --remove", hosttest.Prints(""))
	m.On("modprobe --all", func(args []string) (string, error) {
		return "", m.WriteFile("/proc/modules", []byte(m.Text("/proc/modules")+"\n"+strings.Join(args[2:], " 0\n")+" 0\n"), 0o644)
	})
	const atBoot = "/etc/systemd/system/multi-user.target.wants/opensm.service"
	m.On("systemctl add-wants multi-user.target opensm.service", func([]string) (string, error) {
		m.Add(atBoot + " -> /lib/systemd/system/opensm.service\n/lib/systemd/system/opensm.service:")
		return "", nil
	})
	m.On("rm -f "+atBoot, func([]string) (string, error) {
		m.Delete(atBoot, "/lib/systemd/system/opensm.service")
		return "", nil
	})
	m.On("systemctl daemon-reload", hosttest.Prints(""))
	m.On("systemctl stop opensm.service", hosttest.Prints(""))
	m.On("systemctl restart opensm.service", func([]string) (string, error) {
		m.On("sminfo", hosttest.Prints(MasterAnswers))
		m.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
		return "", nil
	})
	return m
}

// What sminfo and saquery print.
const (
	NoManager       = "sminfo: iberror: failed: query"
	NoAdministrator = "Query SA failed: Connection timed out"
	MasterAnswers   = "sminfo: sm lid 1 sm guid 0x100001, activity count 7 priority 0 state 3 SMINFO_MASTER"
)

// ModulesDep is the list of the sample node's modules.
const ModulesDep = "/lib/modules/6.1.0-50-amd64/modules.dep"

// ElasticAdapter is the listing of Alibaba's eRDMA function.
const ElasticAdapter = `
	/sys/bus/pci/devices/0000:00:06.0/vendor: 0x1ded
	/sys/bus/pci/devices/0000:00:06.0/device: 0x107f
	/sys/bus/pci/devices/0000:00:06.0/class: 0x020000
	`

// AlibabaInstance is a cloud machine with no RDMA interface attached.
func AlibabaInstance(t *testing.T) *hosttest.Machine {
	m := SampleNode(t)
	m.Delete("/sys")
	m.Add("/sys/class/dmi/id/sys_vendor: Alibaba Cloud")
	return m
}
