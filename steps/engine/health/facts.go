package health

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// Kind is a sort of thing that can change.
type Kind string

// The kinds.
const (
	kernel   Kind = "kernel"
	packages Kind = "package"
	firmware Kind = "firmware"
	settings Kind = "setting"
	files    Kind = "file"
	services Kind = "service"
	cables   Kind = "cable"
	modules  Kind = "module"
	links    Kind = "interface"
	boot     Kind = "reboot"
)

// kinds has causes before their effects.
var kinds = []Kind{kernel, packages, firmware, settings, files, services, cables, modules, links, boot}

// The record's size is bounded by so many facts of each kind, each of so many bytes.
const mostOfAKind, longest = 200, 160

// facts holds values by kind and name.
type facts map[Kind]map[string]string

func (f facts) add(kind Kind, name, value string) {
	if f[kind] == nil {
		f[kind] = map[string]string{}
	}
	if value != "" && len(f[kind]) < mostOfAKind && len(name) <= longest {
		f[kind][name] = text.Safe(strings.ToValidUTF8(value[:min(len(value), longest)], ""))
	}
}

var (
	// bearingName matches the packages and the services that RDMA and its users rest on.
	bearingName = lazy.Regexp(`(?i)rdma|verbs|infiniband|^libib|opensm|perftest|ucx|libfabric|(^|lib|open)mpi|mvapich|[nr]ccl|mlnx|ofed|` +
		`openibd|doca|dkms|^linux-(image|modules|firmware)|^kernel|^firmware-|nfs-|nvme-cli|iscsi|targetcli|srp|nvidia-(driver|peer)|` +
		`^systemd(-networkd\b.*)?$|network-?manager|^netplan|^ifupdown|firewalld|nftables|^ufw`)
	// bearingModule matches a line that names a module of RDMA or of its cards.
	bearingModule = lazy.Regexp(`\b(ib[_-]\w+|iw[_-]\w+|\w*rdma\w*|mlx\w+|siw|bnxt\w+|qed\w*|cxgb4|hfi1|efa|ice|i40e|ionic\w*|hns\w+|` +
		`mana\w*|nvidia[_-]peermem)\b`)
)

// settingsFiles are recorded line by line, as far as the lines match, and wholeFiles by a fingerprint.
var (
	settingsFiles = map[string]func() *regexp.Regexp{
		"/etc/modprobe.d/*.conf": bearingModule, "/etc/modules-load.d/*.conf": bearingModule, "/etc/modules": bearingModule,
		"/etc/security/limits.conf": memlockLine, "/etc/security/limits.d/*.conf": memlockLine,
		"/etc/environment": jobVariable, "/etc/[nr]ccl.conf": jobVariable, "/etc/ucx/ucx.conf": jobVariable, "/etc/libfabric.conf": jobVariable,
	}
	memlockLine = lazy.Regexp(`\bmemlock\b`)
	jobVariable = lazy.Regexp(`^(export )?(UCX|FI|NCCL|MV2|OMPI_MCA)_`)
	wholeFiles  = []string{
		"/etc/systemd/network/*", "/etc/netplan/*", "/etc/NetworkManager/system-connections/*", "/etc/network/interfaces",
		"/etc/network/interfaces.d/*", "/etc/sysconfig/network*/if[cr]*-*", "/etc/conf.d/net", "/etc/sysctl.conf", "/etc/sysctl.d/*",
		"/etc/nftables.conf", "/etc/ufw/ufw.conf", "/etc/ufw/user.rules", "/etc/firewalld/zones/*.xml", "/etc/udev/rules.d/*",
		"/etc/libibverbs.d/*", "/etc/opensm/*.conf", "/etc/rdma/*.conf", "/etc/rdma/modules/*", "/etc/infiniband/*.conf",
		"/etc/exports", "/etc/exports.d/*", "/etc/nfs.conf", "/etc/systemd/system/rdma-setup-*", "/etc/rdma-setup/*.sh",
	}
)

var farEndQueries = []host.Query{
	{Words: []string{"smpquery", "-D"}, Deadline: 5 * time.Second},
	{Words: []string{"lldpcli", "show", "neighbors"}, Deadline: 5 * time.Second},
}

func readFacts(ctx context.Context, s *hw.Survey) facts {
	f := facts{}
	f.add(kernel, "the running kernel", s.KernelRelease())
	f.add(kernel, "its command line", strings.Join(slices.DeleteFunc(strings.Fields(s.Text("/proc/cmdline")), namesRoot), " "))
	f.add(boot, "boot", s.Text("/proc/sys/kernel/random/boot_id"))
	if manager, err := pkgmgr.For(s.View); err == nil {
		installed := manager.Installed(ctx, s.View)
		for _, name := range slices.Sorted(maps.Keys(installed)) {
			if installed[name].Present() && bearingName().MatchString(name) {
				f.add(packages, name, installed[name].Version)
			}
		}
	}
	for _, device := range s.Devices {
		if device.PCIAddress != "" {
			f.add(firmware, "the card at "+device.PCIAddress, s.Text(device.File("fw_ver")))
		}
	}
	f.readModules(s.View)
	f.readFiles(s.View)
	f.readRails(ctx, s)
	return f
}

// namesRoot matches the words of a command line that differ with every kernel.
func namesRoot(word string) bool {
	return strings.HasPrefix(word, "BOOT_IMAGE=") || strings.HasPrefix(word, "root=") || strings.HasPrefix(word, "initrd=")
}

func (f facts) readModules(view *host.View) {
	for line := range strings.Lines(view.Text("/proc/modules")) {
		name, _, _ := strings.Cut(line, " ")
		if !bearingModule().MatchString(name) {
			continue
		}
		f.add(modules, name, "loaded")
		for _, file := range view.Glob("/sys/module/" + name + "/parameters/*") {
			if isPublic(view, file) {
				f.add(modules, name+"."+path.Base(file), view.Text(file))
			}
		}
	}
}

func isPublic(view *host.View, file string) bool {
	info, err := view.Stat(file)
	return err == nil && info.Mode().Perm()&0o004 != 0
}

func (f facts) readFiles(view *host.View) {
	for _, pattern := range slices.Sorted(maps.Keys(settingsFiles)) {
		for _, file := range view.Glob(pattern) {
			for line := range strings.Lines(view.Text(file)) {
				line = strings.Join(strings.Fields(line), " ")
				if !strings.HasPrefix(line, "#") && settingsFiles[pattern]().MatchString(line) && isPublic(view, file) {
					f.add(settings, file+"\n"+line, "present")
				}
			}
		}
	}
	for _, pattern := range wholeFiles {
		for _, file := range view.Glob(pattern) {
			if info, err := view.Stat(file); err == nil && isPublic(view, file) {
				f.add(files, file, fmt.Sprintf("%.8x", sha256.Sum256([]byte(view.Text(file)))))
			} else if err == nil {
				f.add(files, file, fmt.Sprint(info.Size(), "@", info.ModTime().Unix()))
			}
		}
	}
	for _, link := range slices.Concat(view.Glob("/etc/systemd/system/*.wants/*"), view.Glob("/etc/runlevels/default/*")) {
		if bearingName().MatchString(path.Base(link)) {
			f.add(services, path.Base(link), "enabled")
		}
	}
	for _, unit := range view.List("/etc/systemd/system") {
		if bearingName().MatchString(unit) && view.LinkTarget("/etc/systemd/system/"+unit) == "/dev/null" {
			f.add(services, unit, "masked")
		}
	}
}

var (
	nodeInfo      = lazy.Regexp(`(?m)^(?:Guid|LocalPort):\.*(\S+)`)
	lldpNeighbour = lazy.Regexp(`(?m)^lldp\.\S+?\.(?:chassis\.name|port\.(?:ifname|mac|local))=(.*)`)
)

// readRails asks each cable's far end who it is. That goes one hop, and loads no fabric.
func (f facts) readRails(ctx context.Context, s *hw.Survey) {
	view := host.Allow(s.View, farEndQueries...)
	farEnd := func(fields *regexp.Regexp, args ...string) string {
		output, _ := view.Query(ctx, args...) // what cannot be asked is not compared
		var words []string
		for _, match := range fields.FindAllStringSubmatch(output, 2) {
			words = append(words, match[1])
		}
		return strings.Join(words, " port ")
	}
	for _, port := range s.Rails() {
		number := strconv.Itoa(port.Number)
		link, ok := s.LinkOf(port)
		if port.InfiniBand && port.Linked() && view.HasProgram("smpquery") {
			f.add(cables, port.Name(), farEnd(nodeInfo(), "smpquery", "-C", port.Device, "-P", number, "-D", "nodeinfo", "0,"+number))
		} else if ok && !port.InfiniBand && view.HasProgram("lldpcli") {
			f.add(cables, link.Name, farEnd(lldpNeighbour(), "lldpcli", "-f", "keyvalue", "show", "neighbors", "ports", link.Name))
		}
	}
	for _, link := range s.RailLinks() {
		holder := link.Holder()
		f.add(links, holder.Name, map[bool]string{true: "switched on", false: "switched off"}[holder.Up])
		f.add(links, "the MTU of "+holder.Name, strconv.Itoa(holder.MTU))
		f.add(links, "the address of "+holder.Name, "none")
		if holder.Address().IsValid() {
			f.add(links, "the address of "+holder.Name, holder.Address().String())
		}
	}
}
