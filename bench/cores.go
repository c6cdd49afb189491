package bench

import (
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

// nearCores lists the cores beside an adapter, on a machine where some are further from it than others.
func nearCores(view *host.View, device hw.Device) (cores string, barred bool) {
	cores = view.Text(device.File("device/local_cpulist"))
	if cores == "" || !strings.ContainsAny(view.Text("/sys/devices/system/node/online"), ",-") ||
		view.Int(device.File("device/numa_node")) < 0 {
		return "", false
	}
	_, allowed, known := strings.Cut(view.Text("/proc/self/status"), "Cpus_allowed_list:")
	allowed, _, _ = strings.Cut(allowed, "\n")
	if known && !overlap(cores, allowed) {
		return "", true
	}
	return cores, false
}

// overlap compares two lists such as "0-7,16".
func overlap(a, b string) bool {
	bounds := func(span string) (low, high int) {
		from, to, isRange := strings.Cut(strings.TrimSpace(span), "-")
		low, _ = strconv.Atoi(from)
		if !isRange {
			return low, low
		}
		high, _ = strconv.Atoi(to)
		return low, high
	}
	for x := range strings.SplitSeq(a, ",") {
		for y := range strings.SplitSeq(b, ",") {
			xLow, xHigh := bounds(x)
			if yLow, yHigh := bounds(y); xLow <= yHigh && yLow <= xHigh {
				return true
			}
		}
	}
	return false
}
