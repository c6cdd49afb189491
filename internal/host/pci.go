package host

import (
	"log/slog"
	"strings"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/pcidb"
)

// PCIDevices is the folder in which the kernel lists the PCI bus.
const PCIDevices = "/sys/bus/pci/devices"

// PCIFunction is one entry on the PCI bus. IDs are four lower-case hex digits.
type PCIFunction struct {
	Address, Vendor, Device string
	Class                   string // class and subclass
	Driver                  string // the driver bound to it, if any
}

// PCI lists the bus.
func (v *View) PCI() []PCIFunction {
	if v.live {
		// ghw answers one unreadable entry with an empty bus and no error.
		if functions := livePCI(); len(functions) > 0 {
			return functions
		}
	}
	var functions []PCIFunction
	for _, address := range v.List(PCIDevices) {
		dir := v.Resolve(PCIDevices + "/" + address)
		id := func(file string) string {
			digits := strings.TrimPrefix(strings.ToLower(v.Text(dir+"/"+file)), "0x")
			return digits[:min(len(digits), 4)]
		}
		functions = append(functions, PCIFunction{address, id("vendor"), id("device"), id("class"), v.LinkName(dir + "/driver")})
	}
	return functions
}

// livePCI gives ghw an empty name database: the real one is slow to parse and may be missing.
func livePCI() []PCIFunction {
	bus, err := ghw.PCI(ghw.WithPCIDB(&pcidb.PCIDB{}), ghw.WithDisableTopology(), ghw.WithChroot("/"),
		ghw.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil
	}
	var functions []PCIFunction
	for _, d := range bus.Devices {
		functions = append(functions, PCIFunction{d.Address, d.Vendor.ID, d.Product.ID, d.Class.ID + d.Subclass.ID, d.Driver})
	}
	return functions
}
