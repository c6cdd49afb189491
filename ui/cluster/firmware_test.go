package cluster

import (
	"fmt"
	"testing"

	"rdma-setup/hw"
)

func TestFirmwareIsComparedWithinOneBoard(t *testing.T) {
	card := func(board, version string) []hw.Firmware {
		return []hw.Firmware{{Card: "ConnectX-7", BoardID: board, Running: version}}
	}
	got := ""
	for _, group := range FoldFirmware([]string{"n1", "n2", "n3", "n4", "n5", "n6"}, map[string][]hw.Firmware{
		"n1": card("MT_1", "2"), "n2": card("MT_1", "2"), "n3": card("MT_1", "1"), "n4": card("DEL_1", "1"), "n5": card("", "1"), "n6": card("", "2"),
	}) {
		got += fmt.Sprint(group.Nodes, " ", group.Odd, "; ")
	}
	if got != "n5 false; n6 false; n4 false; n[1-2] false; n3 true; " {
		t.Error(got)
	}
}
