package hw

import (
	"cmp"
	"path"
	"slices"

	"rdma-setup/internal/host"
)

// Distance is how far data must travel between a GPU and a port, nearest first.
type Distance int

// The distances. NVIDIA calls the first four PIX, PXB, PHB or NODE, and SYS.
const (
	OneSwitch Distance = iota
	SeveralSwitches
	OneProcessor
	TwoProcessors
	// UnknownDistance is usual in a virtual machine, which is shown a flat bus.
	UnknownDistance
)

// GPUPair is a GPU with the rail that it should use.
type GPUPair struct {
	// Index counts the GPUs in the order of their PCI addresses, as nvidia-smi does.
	Index    int
	GPU      string
	Port     Port
	Distance Distance
	// Bridges are the PCI addresses of those that the data passes.
	Bridges []string
}

// FunctionOf is the folder of the PCI function behind a port, or "". For a software device it is that of its interface.
func (s *Survey) FunctionOf(port Port) string {
	device := s.DeviceNamed(port.Device)
	if device.PCIAddress != "" {
		return s.Resolve(host.PCIDevices + "/" + device.PCIAddress)
	}
	link := netClass + device.Parent + "/device"
	if device.Parent == "" || !s.Exists(link) {
		return ""
	}
	// virtio puts a device of its own between the function and the interface.
	dir := s.Resolve(link)
	if s.LinkName(dir+"/subsystem") == "virtio" {
		return path.Dir(dir)
	}
	return dir
}

// GPUPairs gives each GPU its nearest rail. Where several are as near, the GPUs are spread over them.
func (s *Survey) GPUPairs() []GPUPair {
	if len(s.gpus) == 0 {
		return nil
	}
	var ways []GPUPair
	for _, port := range s.Rails() {
		function := s.FunctionOf(port)
		for i, gpu := range s.gpus {
			way := GPUPair{Index: i, GPU: gpu, Port: port}
			way.Distance, way.Bridges = s.between(s.Resolve(host.PCIDevices+"/"+gpu), function)
			ways = append(ways, way)
		}
	}
	var pairs []GPUPair
	served := map[string]int{}
	// The nearest choose first, so that a distant GPU does not take the port that lies beside another.
	for len(ways) > 0 {
		best := slices.MinFunc(ways, func(a, b GPUPair) int {
			return cmp.Or(cmp.Compare(a.Distance, b.Distance), served[a.Port.Name()]-served[b.Port.Name()], a.Index-b.Index)
		})
		served[best.Port.Name()]++
		pairs = append(pairs, best)
		ways = slices.DeleteFunc(ways, func(way GPUPair) bool { return way.Index == best.Index })
	}
	slices.SortFunc(pairs, func(a, b GPUPair) int { return a.Index - b.Index })
	return pairs
}

// between measures the way from one PCI function's folder to another's.
func (s *Survey) between(from, to string) (distance Distance, bridges []string) {
	up, down := bridgesAbove(from), bridgesAbove(to)
	distance = s.distanceByProcessor(from, to)
	if meet := slices.IndexFunc(up, func(bridge string) bool { return slices.Contains(down, bridge) }); meet >= 0 {
		up, down = up[:meet+1], down[:slices.Index(down, up[meet])]
		// A switch is one bridge upwards, and one for each device below it.
		distance = SeveralSwitches
		if len(up)+len(down) <= 3 {
			distance = OneSwitch
		}
	}
	for _, bridge := range slices.Concat(up, down) {
		bridges = append(bridges, path.Base(bridge))
	}
	return distance, bridges
}

func (s *Survey) distanceByProcessor(from, to string) Distance {
	here, there := s.Text(from+"/numa_node"), s.Text(to+"/numa_node")
	isKnown := !slices.Contains([]string{here, there}, "") && !slices.Contains([]string{here, there}, "-1")
	switch {
	case isKnown && here != there:
		return TwoProcessors
	case isKnown:
		return OneProcessor
	}
	return UnknownDistance
}

// Redirecting lists those of a pair's bridges whose Access Control Services send its data by way of the processor.
// Only root can read that, and known says whether all could be read.
func (s *Survey) Redirecting(pair GPUPair) (bridges []string, known bool) {
	const standardRegisters = 256
	known = true
	for _, bridge := range pair.Bridges {
		dir := host.PCIDevices + "/" + bridge
		config, _ := s.Read(dir + "/config")
		known = known && len(config) >= standardRegisters
		if redirectsPeers(s.View, dir) {
			bridges = append(bridges, bridge)
		}
	}
	return bridges, known
}
