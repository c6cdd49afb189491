package steps_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

const bladePort = "/sys/class/infiniband/mlx4_0/ports/1/"

// gentooBlade has an MT26428 on a switch with no manager, and OpenRC. Its stand-ins refuse what the real programs would.
func gentooBlade(t *testing.T) *hosttest.Machine {
	m := hosttest.New(t, `
		/etc/os-release: ID=gentoo
		/etc/portage/package.use: app-editors/vim minimal
		/etc/init.d/slurmd:
		/run/openrc/softlevel: default
		/proc/sys/kernel/osrelease: 6.6.30-gentoo
		/proc/modules: mlx4_core 0
		/usr/src/linux/include/config/kernel.release: 6.6.30-gentoo
		/usr/src/linux/.config: CONFIG_MLX4_CORE_GEN2=y
		/sys/bus/pci/devices/0000:04:00.0/vendor: 0x15b3
		/sys/bus/pci/devices/0000:04:00.0/device: 0x673c
		/sys/bus/pci/devices/0000:04:00.0/class: 0x0c0600
		/sys/bus/pci/devices/0000:04:00.0/driver -> ../mlx4_core
		/var/db/pkg/sys-apps/iproute2-6.6.0-r3/SLOT: 0
		/var/db/repos/gentoo/sys-fabric/perftest/perftest-4.5.ebuild:
		/var/db/repos/gentoo/sys-fabric/opensm/opensm-3.3.24.ebuild:`)
	modules := ""
	for name := range strings.FieldsSeq("ib_core ib_uverbs rdma_ucm ib_umad ib_ipoib mlx4_core mlx4_ib") {
		modules += "/lib/modules/6.6.30-gentoo/modules.dep: kernel/" + name + ".ko:\n"
	}
	m.Add(modules)
	m.On("lspci -D", hosttest.Prints("0000:04:00.0 InfiniBand: Mellanox Technologies MT26428 [ConnectX VPI PCIe 2.0 5GT/s - IB QDR "+
		"/ 10GigE] (rev b0)"))
	m.On("ibstat", hosttest.Missing)
	m.On("smpquery", hosttest.Missing)
	m.On("ibnetdiscover", hosttest.Missing)
	m.On("modprobe --remove", hosttest.Prints(""))
	m.On("modprobe --all", func(args []string) (string, error) {
		if slices.Contains(args, "mlx4_ib") {
			m.Add(bladePort + "link_layer: InfiniBand\n" + bladePort + "state: 2: INIT\n" + bladePort + "phys_state: 5: LinkUp\n" +
				bladePort + "gids/0: fe80::2:c903:0:1")
		}
		return "", m.WriteFile("/proc/modules", []byte("mlx4_core 0\n"+strings.Join(args[2:], " 0\n")+" 0\n"), 0o644)
	})
	standInForPortage(m)
	standInForOpenRC(m)
	return m
}

func standInForPortage(m *hosttest.Machine) {
	brings := map[string]string{"sys-cluster/rdma-core": "/usr/bin/ibv_devinfo", "sys-fabric/perftest": "/usr/bin/ib_write_bw",
		"sys-fabric/opensm": "/etc/init.d/opensm"}
	visible := func(name string) bool {
		return name == "sys-cluster/rdma-core" ||
			brings[name] != "" && strings.Contains(m.Text("/etc/portage/package.accept_keywords/rdma-setup"), name)
	}
	// emerge runs each named package through do, unless one is masked or unknown.
	emerge := func(do func(name string) string) hosttest.Program {
		return func(args []string) (output string, _ error) {
			names := slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "--") })
			if i := slices.IndexFunc(names, func(name string) bool { return !visible(name) }); i >= 0 {
				return hosttest.Fails("!!! All ebuilds that could satisfy " + names[i] + " have been masked.")(args)
			}
			for _, name := range names {
				output += do(name)
			}
			return output, nil
		}
	}
	m.On("portageq best_visible /", func(args []string) (string, error) {
		if !visible(args[3]) {
			return hosttest.Fails("")(args)
		}
		return args[3] + "-50.0", nil
	})
	m.On("emerge --pretend", emerge(func(name string) string { return "[ebuild  N     ] " + name + "-50.0::gentoo  USE=\"-x\"\n" }))
	m.On("emerge --ask=n --color=n --quiet-build", emerge(func(name string) string {
		m.Add("/var/db/pkg/" + name + "-50.0/SLOT: 0\n" + brings[name] + ":")
		return ""
	}))
	m.On("emerge --ask=n --color=n --depclean", emerge(func(name string) string {
		m.Delete("/var/db/pkg/"+name+"-50.0", brings[name])
		return ""
	}))
}

func standInForOpenRC(m *hosttest.Machine) {
	// when has a stand-in fail unless a file is there.
	when := func(file string, program hosttest.Program) hosttest.Program {
		return func(args []string) (string, error) {
			if !m.Exists(file) {
				return hosttest.Fails(file + " does not exist")(args)
			}
			return program(args)
		}
	}
	const script, verbs, perftest = "/etc/init.d/opensm", "/usr/bin/ibv_devinfo", "/usr/bin/ib_write_bw"
	m.On("rc-update add opensm default", when(script, func([]string) (string, error) {
		m.Add("/etc/runlevels/default/opensm -> " + script)
		return "", nil
	}))
	m.On("rc-update del opensm default", when(script, func([]string) (string, error) { return "", m.Remove("/etc/runlevels/default/opensm") }))
	m.On("rc-service opensm stop", when(script, hosttest.Prints("")))
	m.On("rc-service opensm restart", when(script, func([]string) (string, error) {
		if strings.Contains(m.Text("/etc/conf.d/opensm"), `OSM_OPTIONS="--guid 0x0002c90300000001 --priority 8"`) {
			m.On("sminfo", hosttest.Prints(steptest.MasterAnswers))
			m.Add(bladePort + "state: 4: ACTIVE")
		}
		return "", nil
	}))
	m.On("sminfo", when(verbs, hosttest.Fails(steptest.NoManager)))
	m.On("ibv_devinfo", when(verbs, hosttest.Prints("hca_id: mlx4_0")))
	m.On("ib_write_bw --version", hosttest.Fails("Version: 6.06"))
	m.On("sh -c", when(perftest, func(args []string) (string, error) {
		command := strings.Join(args, " ")
		switch {
		case !strings.Contains(command, "-d mlx4_0") || !strings.Contains(m.Text(bladePort+"state"), "ACTIVE"):
			return hosttest.Fails("Port number 1 state is Down")(args)
		case !strings.HasSuffix(command, "127.0.0.1"):
			return "* Waiting for client to connect... *", nil
		case strings.Contains(command, "ib_write_lat"):
			return "#bytes #iterations t_typical[usec]\n2 1000 1.00", nil
		}
		return "#bytes #iterations BW average[Gb/sec]\n" + strings.Repeat("65536 9 1.00\n", 10), nil
	}))
}

func TestAGentooBladeIsWalkedThroughEveryStep(t *testing.T) {
	m := gentooBlade(t)
	etc := m.Files("/etc")
	front := &steptest.User{Replies: map[string]any{"Do you accept": step.Yes, "Which tools": "verbs-tools perftest ibacm"}}
	outcome := steptest.WalkOn(t, m, walk.Options{Attended: true, Thorough: true, Front: front})
	must := expect.In(t, fmt.Sprintf("%v\n%s", outcome.Failure, strings.Join(m.Ran, "\n")))
	must.NoError(outcome.Failure)
	expect.Equal(must, len(outcome.Rows), 2)
	must.Hold(front.Saw("MT26428"))
	must.Hold(front.Saw("RDMA works"))
	for file, want := range map[string]string{
		"/etc/portage/package.use":       "app-editors/vim minimal\nsys-cluster/rdma-core neigh",
		"/etc/rc.conf.d/rdma-setup.conf": "in slurmd) rc_ulimit",
	} {
		if !strings.Contains(m.Text(file), want) {
			t.Errorf("%s: %s", file, m.Text(file))
		}
	}
	if again := steptest.MustWalk(t, walk.Options{View: m.View}); len(again.Actions) > 0 {
		t.Errorf("still planned: %s", steptest.Spell(again.Actions))
	}
	_, err := steptest.Undo(t, m, front, "")
	if err != nil || !maps.Equal(etc, m.Files("/etc")) || len(m.Files("/var/db/pkg")) != 1 {
		t.Error(err, m.Files("/etc"), m.Files("/var/db/pkg"))
	}
}
