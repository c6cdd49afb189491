//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"
)

var storagePackages = []string{"nfs-kernel-server", "nvme-cli", "open-iscsi", "targetcli-fb"}

// bootFabric gives two guests with Soft-RoCE.
func bootFabric(t *testing.T, packages ...string) (node1, node2 node) {
	t.Helper()
	nodes := bootInstalled(t, 2, packages...)
	ready := nodes[1].inBackground(applySoftRoCE)
	nodes[0].sh(applySoftRoCE)
	ready()
	return nodes[0], nodes[1]
}

// finish presses Enter to the closing screen, which must match, and leaves the wizard.
func (term *terminal) finish(pattern string) {
	term.t.Helper()
	if summary := term.enterUntil("enter finish"); !regexp.MustCompile(pattern).MatchString(summary) {
		term.t.Fatalf("the closing screen lacks %s", pattern)
	}
	term.enter()
	term.await("exit status 0")
}

// answer waits for a question, and replaces its suggestion.
func (term *terminal) answer(prompt, text string) {
	term.t.Helper()
	term.enterUntil(prompt + "(?s).*enter")
	term.enter("C-u", text)
}

func (term *terminal) pick(prompt, label string) {
	term.t.Helper()
	term.enterUntil(prompt + "(?s).*quit")
	term.choose(label)
}

// disksOnClient finds each protocol's disk by its size in GiB, as its server was told to make it.
var disksOnClient = map[string]string{"NVMe": "1", "iSER": "2", "SRP": "3"}

func diskOfSize(gibibytes string) string {
	return `$(lsblk -dnpro NAME,SIZE,RO | awk '$2 == "` + gibibytes + `G" && $1 !~ /vd/ { print $1 }')`
}

func TestStorage(t *testing.T) {
	server, client := bootFabric(t, storagePackages...)
	bareServer, bareClient := server.inventory(), client.inventory()

	refused, ok := server.try(`echo 'storage.serve = ["nvme:/dev/vda"]' | rdma-setup apply --yes --only storage --answers -`)
	if ok || !strings.Contains(strings.Join(strings.Fields(refused), " "), "its partition vda1 is mounted on /") {
		t.Fatalf("a mounted disk was not refused:\n%s", refused)
	}

	wizard := server.terminal("rdma-setup --only storage")
	wizard.pick("What do you want to do", "Share a folder")
	wizard.finish("1 share listening")
	wizard = client.terminal("rdma-setup --only storage")
	wizard.pick("What do you want to do", "Attach")
	wizard.answer("Which node shares it", "192.0.2.1")
	wizard.finish(`/srv/share reads at [\d.]+ MB/s`)
	client.sh(`su admin -c 'head -c 4M /dev/urandom >/srv/share/data; sha256sum /srv/share/data' >/root/sums
		mkdir /srv/share/by-root; test "$(stat -c %U /srv/share/by-root)" = nobody; rmdir /srv/share/by-root; test "$(ls -A /srv/share)" = data`)

	for _, protocol := range []string{"NVMe", "iSER", "SRP"} {
		size := disksOnClient[protocol]
		wizard = server.terminal("rdma-setup --only storage")
		wizard.pick("What do you want to do", "Share a disk")
		wizard.answer("Which disk", "/srv/"+protocol+".img")
		wizard.answer("How many GiB", size)
		wizard.pick("By which protocol", protocol)
		wizard.answer("Which node may attach", map[bool]string{true: "192.0.2.2", false: "node2"}[protocol == "SRP"])
		wizard.finish("shares listening")
		wizard = client.terminal("rdma-setup --only storage")
		wizard.pick("What do you want to do", "Attach")
		wizard.answer("Which node shares it", "192.0.2.1")
		wizard.pick("What do you want from", "Its disks, by "+protocol)
		wizard.finish(`/dev/\w+ reads at [\d.]+ MB/s`)
		server.sh(`test "$(du -k /srv/` + protocol + `.img | cut -f1)" = 0`) // the proof wrote nothing
		client.sh(`disk=` + diskOfSize(size) + `; mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 -O ^has_journal $disk 32M; mkdir -p /mnt/` + size +
			`; mount $disk /mnt/` + size + `; cp /srv/share/data /mnt/` + size + `; sha256sum /mnt/` + size + `/data >>/root/sums; umount $disk`)
	}

	if err := server.ShutDown(t.Context()); err != nil {
		t.Fatal(err)
	}
	// NVMe and iSER notice the loss by their keep-alives, and NFS is asked. SRP has none.
	lost, _ := client.try("sleep 45; timeout -s KILL 60 rdma-setup doctor")
	if !strings.Contains(lost, "nvme://192.0.2.1 is not attached") || !strings.Contains(lost, "iser://192.0.2.1 is not attached") ||
		!strings.Contains(lost, "does not answer") {
		t.Errorf("doctor did not notice that the server has gone:\n%s", lost)
	}
	// The client boots while its server is away, and must not wait for it.
	client.reboot()
	client.sh("timeout 120 systemctl is-system-running --wait || test $? = 1")
	if faults := client.faults("rdma-setup doctor"); len(faults) != 4 || faults[0] != "storage.not-attached" {
		t.Errorf("with the server away, doctor found %v", faults)
	}
	if err := server.PowerOn(t.Context()); err != nil {
		t.Fatal(err)
	}
	mountAll := "for i in $(seq 200); do ! rdma-setup doctor --json | grep -q storage.not-attached && break; sleep 2; done; sleep 5"
	for _, size := range disksOnClient {
		mountAll += "; mount " + diskOfSize(size) + " /mnt/" + size
	}
	client.sh(mountAll + "; sha256sum --check /root/sums")
	for _, n := range []node{server, client} {
		if plan, faults := n.json("plan"), n.faults("rdma-setup doctor"); len(plan.Actions)+len(faults) != 0 {
			t.Errorf("on %s, still planned: %+v; found: %v", n.Name, plan.Actions, faults)
		}
	}
	if output := client.sh("rdma-setup reinstall --yes --skip benchmark 2>&1"); strings.Count(output, "MB/s") != 4 {
		t.Errorf("reinstall did not prove all four again:\n%s", output)
	}

	for n, reason := range map[node]string{client: "mounted on /mnt/3", server: "is still attached"} {
		if output, ok := n.try("rdma-setup undo --yes"); ok || !strings.Contains(strings.Join(strings.Fields(output), " "), reason) {
			t.Errorf("undo on %s did not stop for %q:\n%s", n.Name, reason, output)
		}
	}
	client.sh("sha256sum --check /root/sums; umount /mnt/?")
	for _, n := range []node{client, server} {
		n.sh(`for run in $(rdma-setup undo --list --json | grep -o '"id": *"[^"]*' | cut -d'"' -f4 | sed '$d'); do rdma-setup undo --yes --run $run; done`)
	}
	server.wantInventory(bareServer)
	client.wantInventory(bareClient)
	server.sh("test -s /srv/share/data; debugfs -R 'cat data' /srv/NVMe.img | cmp - /srv/share/data")
}

func TestStorageInACluster(t *testing.T) {
	node1, node2 := bootFabric(t, storagePackages...)
	node1.sh(`printf 'storage.serve = ["nfs:/srv/share", "nvme:/srv/disk.img"]\nstorage.server = "node2"\n' >/root/storage.toml`)
	t.Log(node1.sh("rdma-setup cluster apply --yes --nodes 'node[1-2]' --answers /root/storage.toml 2>&1 | tail -n 40"))
	node1.sh("grep '192.0.2.2:/srv/share .*proto=rdma' /proc/mounts; ls /dev/nvme*n1")

	node2.sh(`echo 'kernel.features = ["rds-rdma"]' | rdma-setup apply --yes --answers - --only kernel`)
	output := node1.sh(`echo 'storage.rds = "192.0.2.2"' | rdma-setup apply --yes --answers - --only storage 2>&1`)
	if !strings.Contains(output, "answered over RDMA") {
		t.Error(output)
	}
}
