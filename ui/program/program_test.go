package program

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/lazy"
)

// TestASitesOwnStepAppearsEverywhere builds the example, which is a module of its own, and uses it as an admin would.
func TestASitesOwnStepAppearsEverywhere(t *testing.T) {
	program := filepath.Join(t.TempDir(), "site-rdma-setup")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, ".")
	build.Dir = "../../docs/own-step"
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v; \"make docs\" brings its go.mod up to date\n%s", err, output)
	}
	m := hosttest.New(t, assets.Text("sample/node.txt"))
	m.Add("/usr/sbin/rdma-ndd:\n/etc/systemd/system/rdma-ndd.service.d/site.conf:\n/sys/class/infiniband/mlx5_0/node_desc: MT4119 ConnectX5")
	root := " --root " + m.Dir
	const rack = "[describe]\nrack = \"r7\"\n"
	for _, c := range []struct {
		args, input string
		want        []string
		not         string
	}{
		{args: "--help", want: []string{"describe     name this node for the fabric's tools (optional)"}},
		{args: "apply --help", want: []string{"rename-node", "monitoring, describe"}},
		{args: "doctor --list", want: []string{"describe.stale"}},
		{args: "doctor" + root, want: []string{`mlx5_0 is described as "MT4119 ConnectX5"`}},
		{args: "plan --json" + root, want: []string{`"step": "kernel"`}, not: "describe"},
		{args: "plan --json --answers -" + root, input: rack, want: []string{`"step": "describe"`, "%%h r7", `"rename-node"`}},
		{args: "plan --only describe" + root, want: []string{"Risk rename-node"}, not: "modprobe"},
		{args: "plan --answers -" + root, input: "[describe]\nrak = \"r7\"",
			want: []string{`line 2: unknown key "describe.rak"; did you mean "describe.rack"`}},
		{args: "plan --answers -" + root, input: "describe.rack = \"a;b\"", want: []string{"describe.rack: a rack's name"}},
		{args: "--plain" + root, input: strings.Repeat("\n", 20), want: []string{"[ ] Description: name this node"}, not: "Which rack"},
		{args: "--plain --only describe" + root, input: "r9\np\n\n", want: []string{"Which rack", "%%h r9"}, not: "What is this cluster for"},
	} {
		command := exec.Command(program, strings.Fields(c.args)...)
		command.Stdin = strings.NewReader(c.input)
		output, _ := command.CombinedOutput() // some of these rightly fail
		for _, want := range c.want {
			if !strings.Contains(string(output), want) || c.not != "" && strings.Contains(string(output), c.not) {
				t.Errorf("%s: want %q and not %q in\n%s", c.args, want, c.not, output)
			}
		}
	}
}

func TestEveryPatternCompiles(t *testing.T) {
	if lazy.CompileAll() == 0 {
		t.Error("none is declared")
	}
}
