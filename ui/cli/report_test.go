package cli

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"rdma-setup/hw/fabric/topology/topologytest"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
)

func privateMachine(t *testing.T) string {
	rail := hosttest.RoCE.Addressed("10.20.30.5/22").With("DEV/node_guid: 0002:c903:000a:0001;DEV/node_desc: secret07 mlx5_1;DEV/fw_ver: <b>1</b>;" +
		"/proc/sys/kernel/hostname: secret07;/etc/machine-id: 0123;/etc/fstab: filer:/a /b nfs rdma 0 0;/etc/nccl.conf: NCCL_IB_GID_INDEX=0;" +
		`/var/lib/rdma-setup/baselines.json: {"version": 2, "results": [{"device": "mlx5_1 port 1", "peer": "buddy", "row": {"gbps": 190}, "ceiling_gbps": 400}]}`)
	listing := hosttest.Server(hosttest.Management, rail, hosttest.RoCE.Addressed("10.20.31.6/22"))
	return hosttest.New(t, strings.Replace(listing, "/proc/sys/kernel/hostname: node\n", "", 1)).Dir
}

var private = regexp.MustCompile(`(?i).{0,40}(secret07|buddy|filer|10\.20\.|198\.51\.|c903|001C140A|leaf\d|spine\d|node\d).{0,20}`)

func TestAReportHoldsItsPartsAsTextAndCanBeRedacted(t *testing.T) {
	fabric := topologytest.FatTree(4, 1, 2, 1)
	fabric[0].Rate = "1xHDR"
	cables := strings.ReplaceAll(fabric.Long(), "spine1", "spine1</title><script>")
	args := []string{"report", "-", "--map", "-", "--root", privateMachine(t)}
	_, page, complaint := run(cables, args...)
	for _, want := range []string{"RDMA report: secret07", "&lt;b&gt;1", "48% of 400 Gb/s", "network.shared-subnet", "leaf1 port 1 to node1 mlx5_0 port 1 has lost lanes", "<circle"} {
		must := expect.In(t, fmt.Sprintf("want %s: %s%s", want, page, complaint))
		must.Hold(strings.Contains(page, want))
		must.NotHold(strings.Contains(page, "<script"))
		must.NotHold(strings.Contains(page, "http:"))
		must.NotHold(strings.Contains(page, "ZgotmplZ"))
	}
	_, redacted, _ := run(cables, append(args, "--redact")...)
	if left := private.FindAllString(redacted, -1); left != nil || strings.Count(redacted, "<circle") != 4 || !strings.Contains(redacted, "has lost lanes") {
		t.Errorf("%q", left)
	}
}

func TestARedactedSnapshotHasTheSameFindingsAndTheReportsNames(t *testing.T) {
	root, file := privateMachine(t), filepath.Join(t.TempDir(), "s.tgz")
	runJSON(t, "", "snapshot", file, "--redact", "--root", root)
	codes := func(root string) (all []string) {
		for _, finding := range runJSON(t, "", "doctor", "--root", root)["findings"].([]any) {
			all = append(all, fmt.Sprint(finding.(map[string]any)["code"], finding.(map[string]any)["severity"]))
		}
		return all
	}
	if got, want := codes(file), codes(root); !reflect.DeepEqual(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
	saved, _ := host.Root(file)
	saved.Walk("/", func(name string) {
		if left := private.FindAllString(name+" "+saved.Text(name), -1); left != nil {
			t.Errorf("%s: %q", name, left)
		}
	})
	address := runJSON(t, "", "status", "--root", file)["ports"].([]any)[1].(map[string]any)["address"].(string)
	if _, page, _ := run("", "report", "-", "--redact", "--root", root); !strings.Contains(page, saved.Hostname()) || !strings.Contains(page, address) {
		t.Errorf("the report lacks %s or %s", saved.Hostname(), address)
	}
}

func TestNagiosHearsUnknownOfWhatCannotBeRead(t *testing.T) {
	if status, stdout, _ := run("", "doctor", "--format", "nagios", "--root", "/no/such/folder"); status != 3 || !strings.HasPrefix(stdout, "RDMA UNKNOWN") {
		t.Error(status, stdout)
	}
}
