package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/driver"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

type detectOptions struct {
	paste string
}

func (a *app) detectCommand() *cobra.Command {
	var options detectOptions
	command := &cobra.Command{
		Use:   "detect",
		Short: "List the RDMA adapters, what each needs, and the role of each port",
		Args:  cobra.NoArgs,
		RunE:  func(_ *cobra.Command, _ []string) error { return a.runDetect(options) },
	}
	command.Flags().StringVar(&options.paste, "lspci", "", "read lspci's output from `FILE`, or from stdin with -, in place of this machine")
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runDetect(given detectOptions) error {
	if given.paste != "" {
		return a.detectPasted(given.paste)
	}
	view, err := a.view()
	if err != nil {
		return err
	}
	survey := walk.Survey(a.steps, view)
	adapters := slices.Concat(survey.Adapters, survey.PassedThrough)
	slices.SortStableFunc(adapters, func(a, b hw.Adapter) int { return strings.Compare(a.Address, b.Address) })
	return a.printAdapters(adapters, fabric.Overview(survey), view.KernelRelease())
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
	return a.printAdapters(adapters, nil, "")
}

func (a *app) printAdapters(adapters []hw.Adapter, ports []fabric.PortStatus, kernel string) error {
	if a.json {
		return printJSON(a.stdout, fields{"adapters": publishAdapters(adapters, kernel), "ports": list(ports)})
	}
	if len(adapters) == 0 && len(ports) == 0 {
		ui.Print(a.stdout, step.Screen{Lead: "No RDMA adapter was found.",
			Notes: []string{"\"rdma-setup\" can set up software RDMA on an Ethernet interface, and \"rdma-setup tour\" shows a " +
				"machine that has an adapter."}})
	}
	for _, alike := range byModel(adapters) {
		report := driver.Describe(alike[0], kernel)
		var others []string
		for _, adapter := range alike[1:] {
			others = append(others, strings.TrimPrefix(adapter.Address, "0000:"))
		}
		if len(others) > 0 {
			report.Add(step.Neutral, "Also at", text.Few(others))
		}
		for _, note := range report.Notes {
			report.Add(step.Neutral, "Note", note)
		}
		ui.Print(a.stdout, step.Screen{Lead: alike[0].Address + " " + alike[0].Name, Facts: report.Facts})
	}
	if len(ports) > 0 {
		a.printPorts(ports)
	}
	return nil
}

// byModel groups the adapters of which the same would be said.
func byModel(adapters []hw.Adapter) (groups [][]hw.Adapter) {
	for _, adapter := range adapters {
		i := slices.IndexFunc(groups, func(group []hw.Adapter) bool { return group[0].Name == adapter.Name && group[0].Link == adapter.Link })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], adapter)
	}
	return groups
}

func publishAdapters(adapters []hw.Adapter, kernel string) []fields {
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
	return items
}
