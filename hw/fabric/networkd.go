package fabric

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/unit"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

const (
	networkDir = "/etc/systemd/network/"
	// ownPart divides what one of our files has copied from the admin's from what we have added.
	ownPart = "\n# From here on, written by rdma-setup.\n"
)

// networkFileOf is the file that systemd-networkd has applied to an interface, or else the one that netplan makes for it, or "".
func networkFileOf(view *host.View, link string) string {
	state, _ := view.Read("/run/systemd/netif/links/" + view.Text("/sys/class/net/"+link+"/ifindex"))
	applied := host.Assignments(state)["NETWORK_FILE"]
	if applied != "" || !view.HasProgram("netplan") || view.Exists("/run/NetworkManager/devices") {
		return applied
	}
	if id := netplanMatch(view, link); id != "" {
		return "/run/systemd/network/10-netplan-" + id + ".network"
	}
	return ""
}

// networkFiles names our file for an interface that had none, and our copy of the one that it had.
func networkFiles(link string) (fresh, copied string) {
	return networkDir + "50-rdma-setup-" + link + ".network", networkDir + "00-rdma-setup-" + link + ".network"
}

// ownNetworkdSettings is the text that earlier runs have added for an interface.
func ownNetworkdSettings(view *host.View, link string) string {
	fresh, copied := networkFiles(link)
	_, inFresh, _ := strings.Cut(view.Text(fresh), ownPart)
	_, inCopy, _ := strings.Cut(view.Text(copied), ownPart)
	return inFresh + "\n" + inCopy
}

func networkd(_ context.Context, view *host.View, s Settings) (owned, error) {
	file, copied := networkFiles(s.Link.Name)
	sections := []*systemd.UnitSection{{Section: "Match", Entries: []*systemd.UnitEntry{{Name: "Name", Value: s.Link.Name}}}}
	// Only the first file that matches an interface counts, and that one may match other interfaces too.
	// So this interface gets a copy of its own, which comes first.
	if applied := networkFileOf(view, s.Link.Name); applied != "" && applied != file {
		inherited, err := adminsSections(view, applied)
		if err != nil {
			return owned{}, err
		}
		file, sections = copied, append(sections, inherited...)
	}
	start, err := io.ReadAll(systemd.SerializeSections(sections))
	if err != nil {
		return owned{}, err
	}
	write := change.EnsureFile(view, s.keepSummary("systemd-networkd"), file, string(start)+ownPart+assets.Render("link.network", s))
	return owned{slices.Concat(s.planModeRule(view), write, s.now(view), s.routeAgain(write)), new(reloadNetworkd())}, nil
}

// adminsSections reads a .network file and its drop-ins. It leaves out [Match], and what we have added.
func adminsSections(view *host.View, file string) ([]*systemd.UnitSection, error) {
	var all []*systemd.UnitSection
	for _, part := range append([]string{file}, view.Glob(networkDir+path.Base(file)+".d/*.conf")...) {
		theirs, _, _ := strings.Cut(view.Text(part), ownPart)
		sections, err := systemd.DeserializeSections(strings.NewReader(theirs + "\n"))
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", part, err)
		}
		all = append(all, sections...)
	}
	return slices.DeleteFunc(all, func(s *systemd.UnitSection) bool { return s.Section == "Match" }), nil
}
