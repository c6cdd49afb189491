//go:build lab

package scenarios

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// release returns a folder with the deb, and with the result of "go install" in a clone that has since been deleted.
func release(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git clone -q "file://$(git rev-parse --show-toplevel)" "$0/clone"; cd "$0/clone"
		make dist ARCHES=amd64; (cd dist; sha256sum --check --quiet SHA256SUMS); cp dist/*.deb "$0/rdma-setup.deb"
		GOBIN=$0 go install -buildvcs=true .; cd /; rm -rf "$0/clone"`, dir)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

func (n node) installDeb(dir string) {
	n.t.Helper()
	n.copy(filepath.Join(dir, "rdma-setup.deb"), "/root/rdma-setup.deb")
	n.sh("rm /usr/local/bin/rdma-setup; dpkg -i /root/rdma-setup.deb")
}

func TestInstalled(t *testing.T) {
	dir, nodes := release(t), boot(t, 2)
	nodes[0].installDeb(dir)
	nodes[0].sh(`dpkg -L rdma-setup | grep man8/rdma-setup.8.gz; ls /usr/share/ansible/roles/rdma_setup/tasks/main.yml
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

// TestInstalledToAJobAndAShare types nothing on the guests but the wizard's name and its answers.
func TestInstalledToAJobAndAShare(t *testing.T) {
	dir, nodes := release(t), boot(t, 2, "nfs-kernel-server", "openmpi-bin", "libopenmpi-dev", "gcc", "libc6-dev")
	for _, n := range nodes {
		n.installDeb(dir)
	}
	wizard := nodes[0].terminal("rdma-setup")
	wizard.nameNodes("node2")
	wizard.shareAndRunAJob()
	nodes[1].want("grep /srv/share /proc/mounts", "proto=rdma")
}
