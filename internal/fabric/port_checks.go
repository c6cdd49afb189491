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
)

type portLook func(ctx context.Context, found *check.Collector, port hw.Port)

func onPorts(s *hw.Survey, look portLook) func(context.Context, *check.Collector) {
	return func(ctx context.Context, found *check.Collector) {
		for _, port := range s.Ports() {
			look(ctx, found, port)
		}
	}
}

// onOwnInfiniBand looks only at the ports whose fabric is this machine's business.
func onOwnInfiniBand(s *hw.Survey, look portLook) func(context.Context, *check.Collector) {
	return onPorts(s, func(ctx context.Context, found *check.Collector, port hw.Port) {
		if CanHostManager(s, port) {
			look(ctx, found, port)
		}
	})
}

var widthAndSpeed = regexp.MustCompile(`\((\d+)X ?(\w*)\)`)

// PortChecks look at the ports and their links.
func PortChecks(s *hw.Survey) []check.Check {
	return []check.Check{{
		Code: "network.device-missing", Severity: check.Fail, Step: "network",
		Why: "A software device exists only for as long as its module and its interface do.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, name := range slices.Sorted(maps.Keys(s.Software)) {
				if !slices.ContainsFunc(s.Devices, func(d hw.Device) bool { return d.Parent == name }) {
					found.Add(name, "systemctl restart rdma-setup-"+s.Software[name].Name+"-"+name, "The %s device on %s is gone.",
						s.Software[name].Software, name)
				}
			}
		},
	}, {
		Code: "network.port-mode", Severity: check.Fail, Step: "network", Hides: []string{"network.no-link"},
		Why: "A port in one mode never links with a switch or card in the other.",
		Look: onPorts(s, func(_ context.Context, found *check.Collector, port hw.Port) {
			if wanted := configuredMode(s.View, s.AdapterOf(port.Device), port); wanted != "" && wanted != modeOf(port) {
				found.Add(port.String(), "Run rdma-setup with port_mode = \""+string(wanted)+"\" under [network] in an answers file.",
					"%s is in %s mode, and is set up to be in %s mode.", port, modeOf(port), wanted).When(s.Works(), check.Warn)
			}
		}),
	}, {
		Code: "network.no-link", Severity: check.Fail, Step: "network",
		Why: "A port needs a cable, and something at its other end that is switched on and in the same mode.",
		Look: onPorts(s, func(_ context.Context, found *check.Collector, port hw.Port) {
			if port.State != "DOWN" || s.AdapterOf(port.Device).Virtual {
				return
			}
			fix := "Check the cable. Back to back, set the other node up too."
			observed := port.String() + " has no link (" + cmp.Or(port.Physical, "down") + ")"
			i := slices.IndexFunc(s.Links, func(l hw.Link) bool { return l.Port.String() == port.String() && !l.Up && !port.InfiniBand })
			if i >= 0 {
				fix, observed = "ip link set dev "+s.Links[i].Name+" up", port.String()+" is down, because "+s.Links[i].Name+" is switched off"
			}
			found.Add(port.String(), fix, "%s.", observed).When(s.Works(), check.Info)
		}),
	}, {
		Code: "network.rate-low", Severity: check.Warn,
		Why: "A link falls back to fewer lanes or a lower speed when its cable is bad, or of an older kind.",
		Look: onOwnInfiniBand(s, func(_ context.Context, found *check.Collector, port hw.Port) {
			link, family := widthAndSpeed.FindStringSubmatch(port.Rate), s.AdapterOf(port.Device).Family
			// A switch may well be a generation or two behind the card, so only what no working link does counts.
			if link == nil || !port.Active() {
				return
			}
			mellanox := family != nil && slices.Contains([]string{"mlx5", "mlx4"}, family.Name)
			if degraded(link[1], link[2]) || mellanox && slices.Contains([]string{"", "SDR", "DDR"}, link[2]) {
				found.Add(port.String(), "Seat the cable again, or try another cable or switch port.", "%s runs at only %s.", port, port.Rate)
			}
		}),
	}, {
		Code: "network.link-flaps", Severity: check.Warn,
		Why: "Each drop of the link can end the jobs that use it.",
		Look: onPorts(s, func(_ context.Context, found *check.Collector, port hw.Port) {
			uptime, _ := strconv.ParseFloat(strings.Split(s.Text("/proc/uptime"), " ")[0], 64)
			const secondsADay, tolerated = 86400, 5
			// The first day's drops are usually from cabling.
			drops := s.Int(port.File("counters/link_downed"))
			if uptime > secondsADay && float64(drops) > tolerated*(1+uptime/secondsADay) && port.Active() {
				found.Add(port.String(), "Replace the cable.", "%s has lost its link %d times in %.0f days.", port, drops, uptime/secondsADay)
			}
		}),
	},
		counterCheck(s, "network.errors", "Damaged packets come from a bad cable or a dirty connector. The counts may be old.",
			"counters/symbol_error", "counters/port_rcv_errors", "counters/link_error_recovery", "counters/local_link_integrity_errors"),
		counterCheck(s, "network.discards", "Packets are dropped when the network or the receiver is congested. The counts may be old.",
			"counters/port_xmit_discards", "hw_counters/out_of_buffer"),
	}
}

// degraded reports whether a link has lost lanes. Two are by design on the split cables of HDR and later.
func degraded(width, speed string) bool {
	return width == "1" || width == "2" && !slices.Contains([]string{"HDR", "NDR", "XDR"}, speed)
}

func counterCheck(s *hw.Survey, code, why string, files ...string) check.Check {
	return check.Check{Code: code, Severity: check.Info, Why: why,
		Look: onPorts(s, func(_ context.Context, found *check.Collector, port hw.Port) {
			for _, file := range files {
				if count := s.Int(port.File(file)); count > 0 && port.Active() {
					found.Add(port.String(), "See whether it still rises under load: cat "+port.File(file), "%s has counted %d of %s.",
						port, count, path.Base(file))
					return
				}
			}
		})}
}
