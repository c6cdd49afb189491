//go:build lab

package scenarios

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestPastesAndSettings(t *testing.T) {
	node1 := bootInstalled(t, 1, "pciutils")[0]
	node1.sh(applySoftRoCE + "; apt-get install -y --no-install-recommends pciutils infiniband-diags")
	const selfTest = "(ib_write_bw -F -n 50 >/dev/null & sleep 5; ib_write_bw -F -n 50 %s 192.0.2.1; wait)"
	for command, want := range map[string]string{
		"ibv_devinfo -v": "rxe0 +RoCE +ACTIVE.*192.0.2.1", "ibv_devinfo": "rxe0 +RoCE +ACTIVE", "ibstat": "rxe0 +RoCE +ACTIVE",
		"ibstatus": "rxe0 +RoCE +ACTIVE", "rdma link": "rxe0 +RoCE +ACTIVE +ens5", "lspci -tv": "None of the", "lspci -vvnnk": "None of the",
		"grep -rs . /sys/class/infiniband/rxe0/ports/": "rxe0 +RoCE +ACTIVE.*ens5 +192.0.2.1",
		"cat /boot/config-*":                           "INFINIBAND=m",
		strings.Replace(selfTest, "%s", "", 1):         "Bandwidth +[0-9.]+ [MG]b/s",
		strings.Replace(selfTest, "%s", "--out_json --out_json_file=/tmp/o", 1) + " >/dev/null; cat /tmp/o": "Bandwidth +[0-9.]+ [MG]b/s",
	} {
		output := node1.sh("{ " + command + "; } >/tmp/paste 2>&1 || true; rdma-setup explain /tmp/paste || head /tmp/paste")
		t.Log(command, "\n", output)
		if !regexp.MustCompile(want).MatchString(output) || !strings.Contains(output, "shows no fault") {
			t.Errorf("%s: want %s", command, want)
		}
	}

	for command, want := range map[string]string{
		"timeout 20 ib_write_bw -s 1000000 >/dev/null 2>&1 & sleep 5; su admin -c 'ulimit -l 64; ib_write_bw -s 1000000 192.0.2.1 2>&1' | rdma-setup explain -": "userspace.memlock-low",
		"UCX_NET_DEVICES=mlx5_0:1 rdma-setup doctor":            "userspace.device-name-pinned",
		"NCCL_IB_HCA=rxe NCCL_IB_GID_INDEX=1 rdma-setup doctor": "",
		"ip netns add pod; ip netns exec pod rdma-setup doctor": "network.gid-unusable",
	} {
		if found := strings.Join(node1.faults(command), " "); found != want {
			t.Errorf("%s: %q, want %q", command, found, want)
		}
	}

	const settings = "NCCL_DEBUG=WARN\nNCCL_IB_GID_INDEX=9\n"
	node1.sh("printf '" + settings + "' >/etc/nccl.conf")
	t.Log(node1.sh("rdma-setup doctor || true"))
	if found := node1.faults("rdma-setup snapshot /tmp/s >/dev/null; rdma-setup doctor --root /tmp/s"); !slices.Equal(found, []string{"network.gid-pinned"}) {
		t.Errorf("the snapshot gives %v", found)
	}
	wizard := node1.terminal("rdma-setup doctor --fix")
	wizard.finish("RDMA works")
	if left := node1.faults("rdma-setup doctor"); len(left) > 0 {
		t.Errorf("after the wizard: %v", left)
	}
	if got := node1.sh("rdma-setup undo --yes >/dev/null 2>&1; cat /etc/nccl.conf"); strings.TrimSpace(got) != strings.TrimSpace(settings) {
		t.Errorf("after undo: %s", got)
	}
}
