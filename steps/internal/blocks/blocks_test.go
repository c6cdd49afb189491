package blocks

import (
	"testing"

	"rdma-setup/internal/host"
)

func TestABlockWithoutItsEndIsRefused(t *testing.T) {
	block := Block{File: "/etc/a", Purpose: "x"}
	start := "/etc/a: " + block.start() + "/etc/a: ours\n"
	if _, err := block.Plan(host.FromListing(start+"/etc/a: theirs"), "Write", []string{"new"}); err == nil {
		t.Error("the admin's lines would be cut off")
	}
	actions, err := block.Plan(host.FromListing(start+"/etc/a: "+end+"/etc/a: theirs"), "Write", []string{"new"})
	if err != nil || actions[0].Content != block.start()+"new\n"+end+"theirs\n" {
		t.Error(actions, err)
	}
}
