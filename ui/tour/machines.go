// Package tour holds the made-up machines of the tour, and has them answer to its changes.
package tour

import (
	"context"
	"fmt"
	"strings"
	"text/template"

	"rdma-setup/assets"
	"rdma-setup/steps/step"
)

// Node lists a node with one InfiniBand card, in the format of host.FromListing.
func Node() string { return assets.Text("sample/node.txt") }

// Blade lists a node with a ConnectX-2, whose kernel was built without InfiniBand.
func Blade() string { return assets.Text("sample/blade.txt") }

// Choose asks which machine to show, and returns its listing.
func Choose(ctx context.Context, front step.Front) (string, error) {
	const node, blade = "node", "blade"
	answer, err := front.Ask(ctx, step.Screen{
		Frame: step.Frame{Banner: "sample machine", Machine: "the tour"}, Kind: step.Choice, Explain: assets.Explanation("tour"),
		Lead: "The tour takes made-up machines through the wizard. Nothing is changed, here or anywhere.",
		Question: step.Offer("Which?",
			step.Option{Value: node, Label: "Two new servers", Hint: "ConnectX-5; the usual way", Recommended: true,
				Detail: "Their kernel has the driver. They need libraries, addresses and a subnet manager."},
			step.Option{Value: blade, Label: "An old blade", Hint: "ConnectX-2; its kernel lacks InfiniBand",
				Detail: "You see the kernel's options, the build and the reboot, and then the subnet manager."}),
	})
	if step.First(answer) == blade {
		return Blade(), err
	}
	return Node(), err
}

// pair is a GPU and a card on one PCIe switch.
type pair struct {
	N, Processor               int
	GPU, GPUDir, Card, CardDir string
}

// GPUNode lists a node with eight GPUs and eight RoCE rails.
func GPUNode() string {
	var listing strings.Builder
	for line := range strings.Lines(Node()) {
		isHardware := strings.HasPrefix(line, "/sys/") || strings.Contains(line, "/hostname:")
		if !isHardware {
			listing.WriteString(line)
		}
	}
	var pairs []pair
	for n := range 8 {
		bus := func(offset int) string { return fmt.Sprintf("0000:%02x:00.0", 0x18*(n+1)+offset) }
		upstream := "/sys/devices/pci0000:00/" + bus(0) + "/" + bus(1)
		pairs = append(pairs, pair{N: n, Processor: n / 4, GPU: bus(3), GPUDir: upstream + "/" + bus(2) + "/" + bus(3),
			Card: bus(5), CardDir: upstream + "/" + bus(4) + "/" + bus(5)})
	}
	if err := template.Must(template.New("").Parse(assets.Text("sample/gpu-node.txt"))).Execute(&listing, pairs); err != nil {
		panic(err) // a bug, which the tour's test meets
	}
	return listing.String()
}
