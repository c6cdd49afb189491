package cli

import (
	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/internal/system/host"
	"rdma-setup/steps/driver"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

func (a *app) detectCommand() *cobra.Command {
	var paste string
	command := &cobra.Command{
		Use:   "detect",
		Short: "List the RDMA adapters, and what each needs",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if paste != "" {
				return a.detectPasted(paste)
			}
			view, err := a.view()
			if err != nil {
				return err
			}
			return a.printAdapters(hw.Adapters(view), view.KernelRelease())
		},
	}
	command.Flags().StringVar(&paste, "lspci", "", "read lspci's output from `FILE`, or from stdin with -, in place of this machine")
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) detectPasted(name string) error {
	data, err := host.ReadInput(name, a.stdin, hw.MaxLspciSize)
	if err != nil {
		return usageError{err}
	}
	adapters, err := hw.ParseLspci(data)
	if err != nil {
		return usagef("%s: %w", name, err)
	}
	return a.printAdapters(adapters, "")
}

func (a *app) printAdapters(adapters []hw.Adapter, kernel string) error {
	if a.json {
		items := []fields{}
		for _, adapter := range adapters {
			item := fields{
				"address": adapter.Address, "name": adapter.Name, "vendor_id": adapter.Vendor, "device_id": adapter.Device,
				"pci_module": adapter.Family.PCIModule, "rdma_module": adapter.Family.RDMAModule,
				"provider": adapter.Family.Provider, "transports": list(adapter.Family.Transports),
				"kernels": adapter.Family.Kernels(), "quirks": list(adapter.Family.Quirks),
			}
			if standing := adapter.Standing(kernel); standing != "" {
				item["standing"] = standing
			}
			if adapter.Link.Known() {
				item["pcie"] = adapter.Link.String()
			}
			items = append(items, item)
		}
		return printJSON(a.stdout, fields{"adapters": items})
	}
	if len(adapters) == 0 {
		ui.Print(a.stdout, step.Screen{Lead: "No RDMA adapter was found.",
			Notes: []string{"\"rdma-setup\" can set up software RDMA on an Ethernet interface, and \"rdma-setup tour\" shows a " +
				"machine that has an adapter."}})
	}
	for _, adapter := range adapters {
		report := driver.Describe(adapter, kernel)
		for _, note := range report.Notes {
			report.Add(step.Neutral, "Note", note)
		}
		ui.Print(a.stdout, step.Screen{Lead: adapter.Address + " " + adapter.Name, Facts: report.Facts})
	}
	return nil
}
