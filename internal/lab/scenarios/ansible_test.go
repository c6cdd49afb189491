//go:build lab

package scenarios

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"rdma-setup/internal/host"
)

const playbook = `---
- name: Set up RDMA
  hosts: all
  gather_facts: false
  roles:
    - role: rdma_setup
      rdma_setup_binary: %s
      rdma_setup_path: /usr/local/sbin/rdma-setup
      rdma_setup_answers:
        hardware: {software: rxe}
        userspace.packages: [perftest]
`

// controller runs the real Ansible on this computer.
type controller struct {
	t          *testing.T
	dir, roles string
}

// newController gives the guests Python, and writes their inventory and the playbook.
func newController(t *testing.T, nodes []node) controller {
	t.Helper()
	c, inventory := controller{t: t, dir: t.TempDir()}, ""
	c.roles, _ = filepath.Abs("../../../assets/ansible")
	for _, n := range nodes {
		defer n.inBackground("apt-get update; " + aptInstall + "python3")()
		options := c.sshOptions(n)
		inventory += fmt.Sprintf("%s ansible_host=127.0.0.1 ansible_user=admin ansible_become=true "+
			"ansible_python_interpreter=/usr/bin/python3 ansible_ssh_common_args=%q\n", n.Name, options)
	}
	for name, content := range map[string]string{"hosts": inventory, "site.yml": fmt.Sprintf(playbook, program)} {
		if err := os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// sshOptions keeps the guest's port in a file, since that changes whenever the guest is switched on.
func (c controller) sshOptions(n node) string {
	ssh, config := n.Terminal().Args, filepath.Join(c.dir, n.Name+".ssh")
	port := slices.Index(ssh, "-p")
	if err := os.WriteFile(config, []byte("Port "+ssh[port+1]), 0o644); err != nil {
		c.t.Error(err)
	}
	ssh[slices.Index(ssh, "-F")+1] = config
	return host.Quote(slices.Concat(ssh[2:port], ssh[port+2:slices.Index(ssh, "root@127.0.0.1")]))
}

func (c controller) run(args ...string) (string, error) {
	command := exec.Command(args[0], args[1:]...)
	command.Dir = c.dir
	command.Env = append(os.Environ(), "ANSIBLE_ROLES_PATH="+c.roles, "ANSIBLE_HOME="+c.dir, "XDG_CACHE_HOME="+c.dir,
		"LC_ALL=C.UTF-8", "ANSIBLE_TIMEOUT=120", "ANSIBLE_PIPELINING=true", "ANSIBLE_SSH_ARGS=-C", "PYTHONDONTWRITEBYTECODE=1")
	output, err := command.CombinedOutput()
	return string(output), err
}

// play runs the playbook, whose output must match.
func (c controller) play(pattern string, flags ...string) {
	c.t.Helper()
	output, _ := c.run(append([]string{"ansible-playbook", "-i", "hosts", "site.yml"}, flags...)...) // the pattern has the count of failures
	if !regexp.MustCompile("(?s)" + pattern).MatchString(output) {
		c.t.Errorf("no %s in:\n%s", pattern, output)
	}
}

func recap(name string, changed, failed int) string {
	return fmt.Sprintf(`.*%s +: ok=\d+ +changed=%d +unreachable=0 +failed=%d `, name, changed, failed)
}

func TestAnsible(t *testing.T) {
	nodes := boot(t, 2, "python3")
	c := newController(t, nodes)
	if output, err := c.run("ansible-lint", "--offline", "--strict", c.roles+"/rdma_setup"); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
	before := nodes[0].inventory()
	c.play("Create rxe0"+recap("node1", 2, 0)+recap("node2", 2, 0), "--diff", "--check")
	nodes[0].wantInventory(before)
	c.play(`\+ ?\* soft memlock`+recap("node1", 2, 0)+recap("node2", 2, 0), "--diff")
	c.play(recap("node1", 0, 0)+recap("node2", 0, 0), "--diff")
	wantTraffic(t, nodes[0].json("bench node2"))
}

// wantsAReboot stands in for a run that has installed a kernel: it asks for a reboot until there has been one.
const wantsAReboot = `cp /proc/sys/kernel/random/boot_id /root/boot_id; cat >/root/stand-in <<'END'
#!/bin/sh
test "$*" = "apply --yes --json --answers $5 --skip=benchmark" && grep -q rxe "$5" || exit 2
if grep -qf /root/boot_id /proc/sys/kernel/random/boot_id; then echo '{"actions": [], "reboot_needed": true}'; exit 3; fi
echo '{"actions": [{"step": "kernel", "summary": "Go on after the reboot"}], "reboot_needed": false}'
END
chmod +x /root/stand-in`

func TestAnsibleReboots(t *testing.T) {
	nodes := boot(t, 1, "python3")
	c := newController(t, nodes)
	nodes[0].sh(wantsAReboot)
	const standIn = `--extra-vars={"rdma_setup_binary": "", "rdma_setup_path": "/root/stand-in", "rdma_setup_reboot": %t}`
	c.play("needs a reboot"+recap("node1", 0, 1), fmt.Sprintf(standIn, false))
	nodes[0].sh("grep -f /root/boot_id /proc/sys/kernel/random/boot_id")
	// QEMU ends at a reset, so the guest is switched on again once Ansible has shut it down.
	restarted := make(chan error, 1)
	go func() {
		nodes[0].try("until systemctl is-system-running | grep -q stopping; do sleep 1; done")
		err := nodes[0].Reboot(t.Context())
		c.sshOptions(nodes[0])
		restarted <- err
	}()
	c.play("Go on after the reboot"+recap("node1", 2, 0), fmt.Sprintf(standIn, true), "-v")
	if !t.Failed() {
		if err := <-restarted; err != nil {
			t.Error(err)
		}
	}
}
