package kernel

import (
	"context"
	"strconv"

	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

var movableMemory = lazy.Regexp(`CmaTotal: +(\d+) kB\s+CmaFree: +(\d+) kB`)

// pinningCheck finds memory that kexec handover has set aside. The kernel lends it out as CMA without counting it as such.
func (e examination) pinningCheck() check.Check {
	return check.Check{
		Code: "kernel.memory-unpinnable", Severity: check.Warn,
		Why: "RDMA must lock its buffers in place, and cannot lock such memory. Large jobs then fail with \"Cannot allocate memory\".",
		Look: func(_ context.Context, found *check.Collector) {
			const tolerated = 256 << 20
			sizes := movableMemory().FindStringSubmatch(e.Text("/proc/meminfo"))
			if sizes == nil {
				return
			}
			total, _ := strconv.ParseInt(sizes[1], 10, 48)
			free, _ := strconv.ParseInt(sizes[2], 10, 48)
			if excess := (free - total) << 10; excess > tolerated {
				found.Add("CmaFree", "Add kho=off to the kernel's command line, and reboot.",
					"The kernel has set %s aside for kexec handover: CmaFree is that far above CmaTotal.", text.Size(excess))
			}
		},
	}
}
