package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// SavedPath is where a machine keeps the map that later ones are compared with.
const SavedPath = change.StateDir + "/fabric.json"

// queries change nothing: ibqueryerrors clears counters only with -k.
var queries = []host.Query{
	{Words: []string{"ibnetdiscover", "--Ca"}, Deadline: 5 * time.Minute},
	{Words: []string{"ibqueryerrors", "--skip-sl"}, Deadline: 5 * time.Minute},
	{Words: []string{"iblinkinfo", "--line"}, Deadline: 5 * time.Minute},
	{Words: []string{"lldpcli", "show", "neighbors"}, Deadline: 10 * time.Second},
}

// Saved reads the machine's saved map. It is nil if there is none.
func Saved(view *host.View) (*Map, error) {
	m := &Map{}
	if err := change.LoadStored(view, SavedPath, Version, m); err != nil || m.Version == 0 {
		return nil, err
	}
	m.settle()
	return m, nil
}

// Discover reads every InfiniBand subnet that the machine is on, and the neighbour of each Ethernet port.
// It also says what it could not read, and fails if that was everything.
func Discover(ctx context.Context, s *hw.Survey) (m *Map, unread []string, err error) {
	return DiscoverSome(ctx, s, func(hw.Port) bool { return true })
}

// DiscoverSome is Discover for a node of a cluster, which reads only from some of its ports.
func DiscoverSome(ctx context.Context, s *hw.Survey, isWanted func(hw.Port) bool) (m *Map, unread []string, err error) {
	m, view := &Map{Time: time.Now().Truncate(time.Second)}, host.Allow(s.View, queries...)
	var ethernet []hw.Port
	counted := true
	for _, port := range s.PortsOf(hw.Fabric, hw.Secondary) {
		isHere := func(l Link) bool { return l.A.PortGUID == port.GUID() || l.B.PortGUID == port.GUID() }
		switch {
		case !port.Linked() && !port.Active(), !isWanted(port):
		case !port.InfiniBand:
			ethernet = append(ethernet, port)
		case !slices.ContainsFunc(m.Links, isHere):
			subnet, err := sweep(ctx, view, port)
			if err != nil {
				unread = append(unread, fmt.Sprintf("The subnet of %s could not be read: %v.", port.Name(), err))
				continue
			}
			counted = counted && subnet.Counted
			m.Merge(subnet)
		}
	}
	m.Counted = counted && len(m.Links) > 0
	if !counted {
		unread = append(unread, "The error counters could not be read. That takes a running subnet manager.")
	}
	unread = append(unread, m.addNeighbours(ctx, view, s, ethernet)...)
	if len(m.Nodes) == 0 {
		reason := "This machine has no RDMA port with a link."
		return nil, nil, cmp.Or(ctx.Err(), errors.New(cmp.Or(strings.Join(unread, " "), reason)))
	}
	return m, unread, ctx.Err()
}

func sweep(ctx context.Context, view *host.View, port hw.Port) (*Map, error) {
	from := []string{"--Ca", port.Device, "--Port", strconv.Itoa(port.Number)}
	output, err := view.Query(ctx, append([]string{"ibnetdiscover"}, from...)...)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("ibnetdiscover is not installed; it is in the package infiniband-diags")
	case strings.Contains(output, "open UMAD port") || strings.Contains(output, "open MAD port"):
		return nil, errors.New("that takes root, and the module ib_umad")
	case err != nil:
		return nil, err
	}
	m, err := Parse([]byte(output))
	if err == nil {
		// It ends with status 1 when it has found errors, and with 0 when it could ask nobody.
		output, _ = view.Query(ctx, append([]string{"ibqueryerrors", "--skip-sl"}, from...)...)
		m.readErrors(output)
		output, _ = view.Query(ctx, append([]string{"ibqueryerrors", "--skip-sl", "--counters"}, from...)...)
		m.readTraffic(output)
		output, _ = view.Query(ctx, append([]string{"iblinkinfo", "--line"}, from...)...)
		m.readLinkInfo(output)
	}
	return m, err
}
