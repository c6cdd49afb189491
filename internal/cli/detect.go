package cli

import (
	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/steps"
	"rdma-setup/ui"
)

func (a *app) detectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "detect",
		Short: "List the RDMA adapters, and what each needs",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			view, err := a.view()
			if err != nil {
				return err
			}
			return a.printAdapters(hw.Adapters(view))
		},
	}
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) printAdapters(adapters []hw.Adapter) error {
	if a.json {
		items := []fields{}
		for _, adapter := range adapters {
			items = append(items, fields{
				"address": adapter.Address, "name": adapter.Name, "vendor_id": adapter.Vendor, "device_id": adapter.Device,
				"pci_module": adapter.Family.PCIModule, "rdma_module": adapter.Family.RDMAModule,
				"provider": adapter.Family.Provider, "transports": list(adapter.Family.Transports),
			})
		}
		return printJSON(a.stdout, fields{"adapters": items})
	}
	if len(adapters) == 0 {
		ui.Print(a.stdout, steps.Screen{Lead: "No RDMA adapter was found.",
			Notes: []string{"\"rdma-setup\" can set up software RDMA on an Ethernet interface, and \"rdma-setup tour\" shows a machine that has an adapter."}})
	}
	for _, adapter := range adapters {
		ui.Print(a.stdout, steps.Screen{Lead: adapter.Address + " " + adapter.Name, Facts: steps.DriverFacts(adapter.Family)})
	}
	return nil
}
