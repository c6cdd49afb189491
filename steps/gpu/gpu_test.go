package gpu_test

import (
	"context"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
	"rdma-setup/ui/tour"
)

// eightGPUs is the tour's node with some words replaced, some lines added, and ACS on at every bridge.
func eightGPUs(replace []string, add string) *host.View {
	listing := strings.NewReplacer(replace...).Replace(tour.GPUNode()) + strings.ReplaceAll("/usr/bin/setpci:;"+add, ";", "\n")
	for _, bridge := range regexp.MustCompile(`-> (/sys/devices/pci0000:00/.*)`).FindAllStringSubmatch(listing, -1) {
		for dir := path.Dir(bridge[1]); strings.Contains(path.Base(dir), "."); dir = path.Dir(dir) {
			listing += "\n" + host.PCIDevices + "/" + path.Base(dir) + " -> " + dir + "\n" + dir + "/config:"
		}
	}
	files := host.ListedFiles(listing)
	for name := range files {
		if strings.HasSuffix(name, ".0/config") {
			files[name] = &fstest.MapFile{Data: hosttest.Registers(512, 0x1d)}
		}
	}
	return host.FromFiles(files)
}

func TestWhatIsPlanned(t *testing.T) {
	passes, closed := []string{"DMA-FQ", "identity"}, []string{"Open Kernel", "Kernel"}
	const vendor = "/usr/bin/ofed_info:;/lib/modules/6.1.0-50-amd64/modules.dep: updates/dkms/nvidia-peermem.ko:;" +
		"/lib/modules/6.1.0-50-amd64/modules.dep: updates/dkms/mlx_compat.ko:;/sys/module/mlx_compat/version: 24.10"
	for name, c := range map[string]struct {
		replace                []string
		add, mend, want, never string
	}{
		"no risk unasked": {nil, "", "", "dma-buf|ACS is on at 24 bridges|NCCL_IB_HCA==mlx5_0:1,mlx5_1:1", "setpci|iommu.|grub|NCCL_IB_TC|GID"},
		"the IOMMU first": {nil, "", "iommu acs", "grub-mkconfig|edit-boot-options|weaken-isolation", "setpci"},
		"never ACS alone": {nil, "", "acs", "not safe while the IOMMU translates", "setpci"},
		"ACS": {passes, "", "acs", "setpci -s 0000:1a:00.0 ECAP_ACS+6.w=0000:002c|undo: setpci -s 0000:1a:00.0 ECAP_ACS+6.w=000c:002c|weaken-isolation",
			"0000:18:00.0"},
		"not on a host of guests": {passes, "/sys/bus/pci/drivers/vfio-pci/0000:f0:00.0/x:", "acs", "hands devices to virtual machines", "setpci"},
		"a closed driver":         {closed, "", "", "cannot reach|the closed one", "modprobe"},
		"under a vendor's stack":  {closed, vendor, "", "modprobe nvidia_peermem|modules-load.d", ""},
		"no driver":               {[]string{"drivers/nvidia", "drivers/nouveau"}, "", "", "driver is not loaded", "dma-buf"},
		"an old kernel":           {[]string{"6.1.0-50", "5.4.0-50"}, "", "", "older than 5.12", ""},
		"AMD's": {[]string{"0x10de", "0x1002", "drivers/nvidia", "drivers/amdgpu"}, "/boot/config-6.1.0-50-amd64: CONFIG_PCI_P2PDMA=y", "",
			"lacks DMABUF_MOVE_NOTIFY|NCCL_DMABUF_ENABLE=1|/etc/rccl.conf", "/etc/nccl.conf"},
		"never the IOMMU on Arm": {nil, "/proc/sys/kernel/arch: aarch64", "iommu", "can stop every GPU job", "grub"},
		"nor ACS with Data Direct": {passes, "/sys/bus/pci/devices/0000:f1:00.0/vendor: 0x15b3;/sys/bus/pci/devices/0000:f1:00.0/device: 0x2100",
			"acs", "rdma_topo", "ECAP_ACS"},
		"or under lockdown": {passes, "/sys/kernel/security/lockdown: none [integrity]", "acs", "disable_acs_redir", "ECAP_ACS"},
		"a site's own lines": {nil, "/etc/nccl.conf: NCCL_IB_HCA=mlx5;/etc/rdma-setup/lossless.sh: default_roce_tos 106", "",
			"NCCL_IB_HCA=mlx5\n|NCCL_IB_TC=106|Your own NCCL_IB_HCA stays", "=="},
	} {
		answers := step.Answers{}
		if c.mend != "" {
			answers["gpu.mend"] = strings.Fields(c.mend)
		}
		got := steptest.Planned(t, eightGPUs(c.replace, c.add), "gpu", answers)
		steptest.WantWords(t, name, got, c.want, c.never)
	}
}

func TestWithoutAMeasurementNothingIsProved(t *testing.T) {
	m := hosttest.New(t, tour.GPUNode())
	m.On("ib_write_bw --help", hosttest.Prints("--size"))
	user := &steptest.User{}
	steptest.WalkOn(t, m, walk.Options{Only: []string{"gpu"}, Front: user})
	if !user.Saw("GPUDirect is not proved") || !user.Saw("built without --use_cuda") {
		t.Error(user.Seen)
	}
}

// perftest answers as the real one does, with a bandwidth that depends on the client's command line.
type perftest struct {
	host.Programs
	gbps func(command string) string
}

func (p perftest) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	line := command.String()
	switch {
	case !command.EndsWithCaller:
		return p.Programs.Run(ctx, command, onLine)
	case !strings.Contains(line, " 10.0."):
		onLine("* Waiting for client to connect... *")
		<-ctx.Done()
		return ctx.Err()
	case p.gbps(line) == "":
		onLine("Couldn't allocate MR")
		return &host.ExitError{Program: "ib_write_bw", Status: 1}
	}
	onLine(" #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]")
	for range 2 {
		onLine(" 65536 1000 0.00 " + p.gbps(line) + " 0.7")
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestEachGPUIsMeasuredBesideMainMemory(t *testing.T) {
	for third, want := range map[string]string{"380.00": "from and to 8 GPUs", "90.00": "slowly for 1 of 8", "": "mlx5_3 cannot use the memory of GPU 3"} {
		m := hosttest.New(t, tour.GPUNode())
		m.On("ib_write_bw --help", hosttest.Prints("--size --use_cuda --use_cuda_dmabuf"))
		m.On("ib_write_bw --version", hosttest.Prints("Version: 6.23"))
		m.On("true", hosttest.Prints(""))
		machine := host.Compose(m.Dir, perftest{m.Machine, func(command string) string {
			if strings.Contains(command, "-d mlx5_3") && strings.Contains(command, "--use_cuda=3 --use_cuda_dmabuf") {
				return third
			}
			return "390.00"
		}})
		user := &steptest.User{}
		outcome := steptest.MustWalk(t, walk.Options{View: machine.View, Machine: machine, Only: []string{"gpu"}, Front: user})
		if !user.Saw(want) {
			t.Errorf("no %q: %v", want, outcome.Failure)
		}
	}
}
