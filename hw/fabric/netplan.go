package fabric

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

const netplanDir = "/etc/netplan/"

func netplanFile(link string) string { return netplanDir + "90-rdma-setup-" + link + ".yaml" }

// netplanOwns reports whether a file of ours could add to netplan's definition of an interface.
// That takes one under the interface's own name, or a plain interface that has none.
func netplanOwns(view *host.View, link hw.Interface) bool {
	files := view.Glob(netplanDir + "*.yaml")
	if len(files) == 0 || !view.HasProgram("netplan") || view.Exists("/run/NetworkManager/devices") {
		return false
	}
	if applied := networkFileOf(view, link.Name); applied != "" {
		return path.Base(applied) == "10-netplan-"+link.Name+".network"
	}
	definition := regexp.MustCompile(`[\s{,]["']?` + regexp.QuoteMeta(link.Name) + `["']? *:`)
	return netplanSection(link) == "ethernets" || slices.ContainsFunc(files, func(file string) bool {
		content, unreadable := view.Read(file) // as it is without root
		return unreadable != nil || definition.Match(content)
	})
}

// netplanMatch finds the definition that takes an interface in by a pattern or by its address, or returns "".
// Of several, systemd-networkd would use the first by name.
func netplanMatch(view *host.View, link string) string {
	var ids []string
	for _, file := range view.Glob(netplanDir + "*.yaml") {
		var config struct {
			Network struct {
				Ethernets map[string]struct{ Match map[string]any }
			}
		}
		if yaml.Unmarshal([]byte(view.Text(file)), &config) != nil {
			continue // netplan itself says what is wrong, when it tries our file
		}
		for id, definition := range config.Network.Ethernets {
			if definition.Match != nil && matchesAll(view, link, definition.Match) {
				ids = append(ids, id)
			}
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return slices.Min(ids)
}

func matchesAll(view *host.View, link string, match map[string]any) bool {
	dir := "/sys/class/net/" + link
	facts := map[string]string{"name": link, "macaddress": view.Text(dir + "/address"), "driver": view.LinkName(dir + "/device/driver")}
	for key, value := range match {
		patterns, isList := value.([]any)
		if !isList {
			patterns = []any{value}
		}
		if !slices.ContainsFunc(patterns, func(pattern any) bool {
			matches, _ := path.Match(strings.ToLower(fmt.Sprint(pattern)), strings.ToLower(facts[key]))
			return matches
		}) {
			return false
		}
	}
	return true
}

// netplanSection must be the one that the interface is defined in: netplan rejects all its files if one changes a type.
func netplanSection(link hw.Interface) string {
	return cmp.Or(map[hw.InterfaceKind]string{hw.Bond: "bonds", hw.Bridge: "bridges", hw.VLAN: "vlans"}[link.Kind], "ethernets")
}

func netplan(_ context.Context, view *host.View, s Settings) (owned, error) {
	content := assets.Render("netplan.yaml", struct {
		Settings
		Section string
	}{s, netplanSection(s.Link)})
	write := change.EnsureFile(view, s.keepSummary("netplan"), netplanFile(s.Link.Name), content)
	for i := range write {
		write[i].Mode = 0o600 // netplan warns of any other
	}
	// "netplan apply" would restart every interface.
	return owned{slices.Concat(s.planModeRule(view), write, s.now(view), s.routeAgain(write)), new(reloadNetplan())}, nil
}

// netplanTrial has netplan read a copy of its files in a folder of its own, with the files added that the arguments
// give as path and content. It ends with cannotTry where the files may not be read.
const (
	netplanTrial = `d=$(mktemp -d) || exit 77; trap 'rm -rf "$d"' EXIT
for p in etc lib run; do mkdir "$d/$p"; [ ! -d "/$p/netplan" ] || cp -rLp "/$p/netplan" "$d/$p" || exit 77; done
umask 077; while [ $# -gt 0 ]; do printf %s "$2" >"$d$1"; shift 2; done
netplan generate --root-dir "$d"`
	cannotTry = 77
)

// NetplanQuery is the query with which new netplan files are tried.
var NetplanQuery = host.Query{Words: []string{"sh", "-c", netplanTrial}, Deadline: time.Minute}

var trialFolder = lazy.Regexp(`/\S*/tmp\.\w+`)

// checkWithNetplan refuses files that netplan would. After such a one it sets up no interface at all at the next boot.
func checkWithNetplan(ctx context.Context, view *host.View, actions []change.Action) error {
	var files []string
	for _, action := range actions {
		if strings.HasPrefix(action.Path, netplanDir) {
			files = append(files, action.Path, action.Content)
		}
	}
	if len(files) == 0 {
		return nil
	}
	output, err := view.Query(ctx, slices.Concat(NetplanQuery.Words, []string{"sh"}, files)...)
	if exit, ok := errors.AsType[*host.ExitError](err); errors.Is(err, host.ErrUnknown) || ok && exit.Status == cannotTry || err == nil {
		return nil
	}
	said := slices.DeleteFunc(strings.Split(trialFolder().ReplaceAllString(output, ""), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.Contains(line, "WARNING")
	})
	return fmt.Errorf("nothing was written, because netplan rejects the new file: %s", append(said, err.Error())[0])
}
