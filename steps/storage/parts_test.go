package storage_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"rdma-setup/steps/step"
	"rdma-setup/steps/storage"
)

func TestClientsLetGoOfADroppedShareFirstAndKeepTheRest(t *testing.T) {
	nodes := []step.NodeReport{
		{Node: "a", JSON: json.RawMessage(`{"Addresses": ["10.0.0.1"],
			"Offers": {"nfs:/srv/x": "nfs://10.0.0.1/srv/x /srv/x", "nfs:/srv/y": "nfs://10.0.0.1/srv/y /srv/y"}}`)},
		{Node: "b", JSON: json.RawMessage(`{"Attached": ["nfs://10.0.0.1/srv/x /mnt/x", "nfs://10.0.0.1/srv/y /srv/y", "nvme://10.0.0.9"]}`)},
	}
	const staying = "[nfs://10.0.0.1/srv/x /mnt/x nvme://10.0.0.9]"
	rounds, given := storage.Step().Cluster.Placement.Rounds(step.Occasion{Stated: true}), step.Answers{"storage.serve": {"nfs:/srv/x"}}
	for _, round := range []step.Round{rounds[0], rounds[2]} {
		if chosen, err := round(nodes, given); err != nil || fmt.Sprint(chosen["b"]["storage.attach"]) != staying {
			t.Error(chosen, err)
		}
	}
	// The leader's own saved list says nothing of what the others should lose.
	unstated := storage.Step().Cluster.Placement.Rounds(step.Occasion{})[2]
	if chosen, _ := unstated(nodes, step.Answers{"storage.attach": {}}); len(chosen["b"]["storage.attach"]) != 3 {
		t.Error(chosen)
	}
}

func TestAnEarlierReleasesChangesAreSortedByShare(t *testing.T) {
	script := func(name, variables string) step.Action {
		return step.Action{File: step.File{Path: "/etc/rdma-setup/storage/" + name, Content: variables + "\nfail() {}"}}
	}
	actions := []step.Action{
		step.Run("", "systemctl", "start", "nfs-server.service"),
		step.Run("", "install", "-d", "-m", "1777", "/srv/share"),
		{File: step.File{Path: "/etc/exports.d/rdma-setup-share-e574ec.exports"}},
		script("serve-nfs-share-e574ec", "share=nfs:/srv/share"),
		step.Run("", "sh", "/etc/rdma-setup/storage/serve-nfs-share-e574ec", "start"),
		step.Run("", "install", "-d", "-m", "1777", "/srv/share2"),
		script("attach-nvme-192.0.2.2", "remote=nvme://192.0.2.2"),
		step.Run("", "sh", "/etc/rdma-setup/storage/attach-nvme-192.0.2.22", "start"),
	}
	storage.Step().Parts.Recognise(actions)
	const share = "nfs:/srv/share"
	for i, want := range []string{"", share, share, share, share, "", "nvme://192.0.2.2", ""} {
		if got := actions[i].Serves.Value; got != want {
			t.Errorf("change %d serves %q, want %q", i+1, got, want)
		}
	}
}
