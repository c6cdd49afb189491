package fabric

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/text"
)

type portLook func(ctx context.Context, saw *check.Signs, port hw.Port)

func onPorts(s *hw.Survey, look portLook) func(context.Context, *check.Signs) {
	return func(ctx context.Context, saw *check.Signs) {
		for _, port := range s.Ports() {
			look(ctx, saw, port)
		}
	}
}

// onOwnInfiniBand leaves out virtual functions, whose fabric is their owner's business.
func onOwnInfiniBand(s *hw.Survey, look portLook) func(context.Context, *check.Signs) {
	return onPorts(s, func(ctx context.Context, saw *check.Signs, port hw.Port) {
		adapter := s.AdapterOf(port.Device)
		if port.InfiniBand && port.Linked() && !adapter.Virtual && (adapter.Family == nil || !slices.Contains(adapter.Family.Transports, hw.OmniPath)) {
			look(ctx, saw, port)
		}
	})
}

var widthAndSpeed = regexp.MustCompile(`\((\d+)X ?(\w*)\)`)

// PortChecks look at links and at the subnet manager.
func PortChecks(s *hw.Survey) []check.Check {
	return []check.Check{{
		Code: "network.device-missing", Severity: check.Fail, Step: "network",
		Why: "A software device exists only for as long as its module and its interface do.",
		Look: func(_ context.Context, saw *check.Signs) {
			for _, name := range slices.Sorted(maps.Keys(s.Software)) {
				if !slices.ContainsFunc(s.Devices, func(d hw.Device) bool { return d.Parent == name }) {
					saw.Saw(name, "systemctl restart rdma-setup-"+s.Software[name].Name+"-"+name, "The %s device on %s is gone.", s.Software[name].Software, name)
				}
			}
		},
	}, {
		Code: "network.port-mode", Severity: check.Fail, Step: "network", Hides: []string{"network.no-link"},
		Why: "A port in one mode never links with a switch or card in the other.",
		Look: onPorts(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
			if wanted := configuredMode(s.View, s.AdapterOf(port.Device), port); wanted != "" && wanted != modeOf(port) {
				saw.Saw(port.String(), "Run rdma-setup with port_mode = \""+string(wanted)+"\" under [network] in an answers file.",
					"%s is in %s mode, and is set up to be in %s mode.", port, modeOf(port), wanted).When(s.Works(), check.Warn)
			}
		}),
	}, {
		Code: "subnet.vf-not-served", Severity: check.Fail,
		Why: "A virtual function gets its identity and its link from the card's owner. A subnet manager started here would not help.",
		Look: onPorts(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
			nameless := port.InfiniBand && strings.Trim(s.Text(port.File("../../node_guid")), "0:") == "" && s.Text(port.File("../../node_guid")) != ""
			if s.AdapterOf(port.Device).Virtual && (nameless || port.State != "" && !port.Active()) {
				saw.Saw(port.String(), "On the host: ip link set PF vf N node_guid GUID port_guid GUID state auto; and switch on virtualisation in the fabric's manager.",
					"%s is a virtual function that %s.", port, map[bool]string{true: "has no GUID", false: "stays " + port.State}[nameless]).
					When(s.Works(), check.Info).When(port.Active(), check.Warn)
			}
		}),
	}, {
		Code: "network.no-link", Severity: check.Fail, Step: "network",
		Why: "A port needs a cable, and something at its other end that is switched on and in the same mode.",
		Look: onPorts(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
			if port.State != "DOWN" || s.AdapterOf(port.Device).Virtual {
				return
			}
			fix, observed := "Check the cable. Back to back, set the other node up too.", port.String()+" has no link ("+cmp.Or(port.Physical, "down")+")"
			if i := slices.IndexFunc(s.Links, func(l hw.Link) bool { return l.Port.String() == port.String() && !l.Up && !port.InfiniBand }); i >= 0 {
				fix, observed = "ip link set dev "+s.Links[i].Name+" up", port.String()+" is down, because "+s.Links[i].Name+" is switched off"
			}
			saw.Saw(port.String(), fix, "%s.", observed).When(s.Works(), check.Info)
		}),
	}, {
		Code: "subnet.no-manager", Severity: check.Fail, Step: "subnet",
		Why: "InfiniBand carries nothing until a subnet manager has given each port an address. Ports that have one keep it when the manager dies, but no other can join.",
		Look: onOwnInfiniBand(s, func(ctx context.Context, saw *check.Signs, port hw.Port) {
			const fix = "Start the manager on your switch, or run rdma-setup to start one here."
			manager := AskManager(ctx, s.View, port)
			switch {
			case port.Active() && manager.Presence == Absent:
				saw.Saw(port.String(), fix, "%s is still ACTIVE, but its subnet manager no longer answers.", port)
			case port.State == "INIT" && (manager.Presence == Absent || manager.Presence == Unknown && s.Int(port.File("sm_lid")) == 0):
				saw.Saw(port.String(), fix, "%s is cabled, but no subnet manager has brought it up.", port).When(s.Works(), check.Warn)
			}
		}),
	}, {
		Code: "subnet.port-not-configured", Severity: check.Fail,
		Why: "A manager has been here, but has not brought this port up. It may be stuck, or may refuse the port.",
		Look: onOwnInfiniBand(s, func(ctx context.Context, saw *check.Signs, port hw.Port) {
			if port.State != "INIT" && port.State != "ARMED" {
				return
			}
			if presence := AskManager(ctx, s.View, port).Presence; presence == Present || presence == Unknown && s.Int(port.File("sm_lid")) != 0 {
				saw.Saw(port.String(), "Look for "+port.GUID()+" in the manager's log.", "%s stays %s.", port, port.State).When(s.Works(), check.Warn)
			}
		}),
	}, {
		Code: "network.rate-low", Severity: check.Warn,
		Why: "A link falls back to fewer lanes or a lower speed when its cable is bad, or of an older kind.",
		Look: onOwnInfiniBand(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
			link, family := widthAndSpeed.FindStringSubmatch(port.Rate), s.AdapterOf(port.Device).Family
			// A switch may well be a generation or two behind the card, so only what no working link does counts.
			if link != nil && port.Active() && (degraded(link[1], link[2]) || family != nil && slices.Contains([]string{"mlx5", "mlx4"}, family.Name) && slices.Contains([]string{"", "SDR", "DDR"}, link[2])) {
				saw.Saw(port.String(), "Seat the cable again, or try another cable or switch port.", "%s runs at only %s.", port, port.Rate)
			}
		}),
	}, {
		Code: "network.link-flaps", Severity: check.Warn,
		Why: "Each drop of the link can end the jobs that use it.",
		Look: onPorts(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
			uptime, _ := strconv.ParseFloat(strings.Split(s.Text("/proc/uptime"), " ")[0], 64)
			const secondsADay, tolerated = 86400, 5
			// The first day's drops are usually from cabling.
			if drops := s.Int(port.File("counters/link_downed")); uptime > secondsADay && float64(drops) > tolerated*(1+uptime/secondsADay) && port.Active() {
				saw.Saw(port.String(), "Replace the cable.", "%s has lost its link %d times in %.0f days.", port, drops, uptime/secondsADay)
			}
		}),
	},
		counterCheck(s, "network.errors", "Damaged packets come from a bad cable or a dirty connector. The counts may be old.",
			"counters/symbol_error", "counters/port_rcv_errors", "counters/link_error_recovery", "counters/local_link_integrity_errors"),
		counterCheck(s, "network.discards", "Packets are dropped when the network or the receiver is congested. The counts may be old.",
			"counters/port_xmit_discards", "hw_counters/out_of_buffer"),
		{
			Code: "subnet.limited-member", Severity: check.Info,
			Why: "Limited members of a partition can talk to full members, but not to each other.",
			Look: onOwnInfiniBand(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
				const fullMember = 0x8000
				if key := s.Int(port.File("pkeys/0")); port.Active() && key > 0 && key < fullMember {
					saw.Saw(port.String(), "If that is not meant, change partitions.conf on the subnet manager.", "%s is a limited member of its first partition (%#x).", port, key)
				}
			}),
		}, {
			Code: "subnet.slow-links", Severity: check.Warn,
			Why: "One bad link slows every job whose traffic crosses it.",
			Look: func(ctx context.Context, saw *check.Signs) {
				if i := slices.IndexFunc(s.Ports(), func(p hw.Port) bool { return p.InfiniBand && p.Active() }); i >= 0 {
					if narrow := Discover(ctx, s.View, s.Ports()[i]).Narrow; len(narrow) > 0 {
						saw.Saw(narrow[0], "Seat or replace those cables; iblinkinfo lists them all.", "In the fabric, %s lost lanes, such as %s.", text.Count(len(narrow), "link"), narrow[0])
					}
				}
			},
		}, {
			Code: "subnet.manager-not-at-boot", Severity: check.Info, Step: "subnet",
			Why: "After a reboot the fabric would have no manager.",
			Look: func(_ context.Context, saw *check.Signs) {
				if slices.ContainsFunc(s.Ports(), func(p hw.Port) bool { return p.InfiniBand }) && LocalManagerRuns(s.View) &&
					len(s.Glob("/etc/systemd/system/*.wants/*opensm*"))+len(s.Glob("/etc/runlevels/*/opensm")) == 0 {
					saw.Saw("opensm", "systemctl enable opensm", "opensm is running, but nothing starts it at boot.")
				}
			},
		},
	}
}

// degraded reports whether a link has lost lanes. Two are by design on the split cables of HDR and later.
func degraded(width, speed string) bool {
	return width == "1" || width == "2" && !slices.Contains([]string{"HDR", "NDR", "XDR"}, speed)
}

func counterCheck(s *hw.Survey, code, why string, files ...string) check.Check {
	return check.Check{Code: code, Severity: check.Info, Why: why, Look: onPorts(s, func(_ context.Context, saw *check.Signs, port hw.Port) {
		for _, file := range files {
			if count := s.Int(port.File(file)); count > 0 && port.Active() {
				saw.Saw(port.String(), "See whether it still rises under load: cat "+port.File(file), "%s has counted %d of %s.", port, count, path.Base(file))
				return
			}
		}
	})}
}
