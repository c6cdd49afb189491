//go:build lab

package scenarios

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// TestInstalled runs the main job from the deb, and from "go install" in a clone that has since been deleted.
func TestInstalled(t *testing.T) {
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git clone -q "file://$(git rev-parse --show-toplevel)" "$0/clone"; cd "$0/clone"
		make dist ARCHES=amd64; (cd dist; sha256sum --check --quiet SHA256SUMS); cp dist/*.deb "$0/rdma-setup.deb"
		GOBIN=$0 go install -buildvcs=true .; cd /; rm -rf "$0/clone"`, dir)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	nodes := boot(t, 2)
	nodes[0].copy(filepath.Join(dir, "rdma-setup.deb"), "/root/rdma-setup.deb")
	nodes[0].sh(`rm /usr/local/bin/rdma-setup; dpkg -i /root/rdma-setup.deb; dpkg -L rdma-setup | grep man8/rdma-setup.8.gz
		bash -c '. /usr/share/bash-completion/completions/rdma-setup; complete -p rdma-setup'`)
	nodes[1].copy(filepath.Join(dir, "rdma-setup"), "/usr/local/bin/rdma-setup")
	peerReady := nodes[1].inBackground(applySoftRoCE)
	nodes[0].sh(applySoftRoCE)
	peerReady()
	for _, n := range nodes {
		version := n.sh("rdma-setup --version")
		if !regexp.MustCompile(`version \d\S+ \(commit [0-9a-f]{12}\)`).MatchString(version) {
			t.Error(version)
		}
		wantTraffic(t, n.json("apply --yes"))
	}
}
