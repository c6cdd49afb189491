package change

import (
	"testing"

	"rdma-setup/internal/host"
)

func TestABlockIsFoundWhateverItsPurposeSaid(t *testing.T) {
	view := host.FromListing("/etc/a: " + blockStart + "old words.\n/etc/a: ours\n/etc/a: " + blockEnd + "/etc/a: theirs\n/etc/a: key 1")
	actions, err := Block{File: "/etc/a", Purpose: "x", Replaces: []string{"key "}}.Plan(view, "Write", "key 2")
	if want := blockStart + "x.\nkey 2\n" + blockEnd + "theirs\n"; err != nil || actions[0].Content != want {
		t.Errorf("got %+v, %v; want %q", actions, err, want)
	}
}

func TestABlockWithoutItsEndIsRefused(t *testing.T) {
	view := host.FromListing("/etc/a: " + blockStart + "x.\n/etc/a: ours\n/etc/a: theirs")
	if _, err := (Block{File: "/etc/a"}).Plan(view, "Write", "new"); err == nil {
		t.Error("the admin's lines would be cut off")
	}
}
