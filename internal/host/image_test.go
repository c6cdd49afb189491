package host

import (
	"testing"

	"rdma-setup/internal/expect"
)

func TestAnImageShowsNothingOfItsBuilder(t *testing.T) {
	builder := FromListing("/proc/sys/kernel/osrelease: 5.4.0\n/proc/modules: mlx5_ib 0\n/.dockerenv:\n/etc/os-release: ID=debian\n" +
		"/sys/bus/pci/devices/0000:01:00.0/vendor: 0x15b3\n/usr/lib/systemd/systemd:")
	image := imageOf(&Machine{View: builder}, "6.1.0-50-amd64")
	must := expect.In(t, image.KernelRelease(), image.Container(), image.PCI())
	expect.Equal(must, image.KernelRelease(), "6.1.0-50-amd64")
	expect.Equal(must, image.Text("/proc/modules"), "")
	expect.Equal(must, image.Container(), "")
	must.NotHold(len(image.PCI()) > 0)
	must.Hold(image.HasSystemd())
	must.Hold(image.Distribution().Is("debian"))
}
