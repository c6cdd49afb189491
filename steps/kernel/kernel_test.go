package kernel_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// lackingSiw is a node that can build siw, and is asked for it.
func lackingSiw(t *testing.T) (*hosttest.Machine, walk.Options) {
	m := steptest.SampleNode(t)
	config := ""
	for symbol := range strings.FieldsSeq("MODULES NET INET INFINIBAND") {
		config += "/boot/config-6.1.0-50-amd64: CONFIG_" + symbol + "=y\n"
	}
	m.Add(config)
	repository := map[string][]string{}
	for name := range strings.FieldsSeq("dkms gcc make xz-utils linux-headers-6.1.0-50-amd64 linux-headers-amd64 linux-source-6.1 " +
		"mokutil openssl sbsigntool") {
		repository[name] = nil
	}
	m.Apt(repository)
	m.On("tar", hosttest.Prints(""))
	m.On("rm -rf", hosttest.Prints(""))
	m.On("dkms remove", hosttest.Prints(""))
	m.On("dkms install", func([]string) (string, error) {
		m.Add("/var/lib/dkms/rdma-setup-siw/6.1/source:\n/var/lib/dkms/mok.pub:")
		return "", m.WriteFile(steptest.ModulesDep, []byte(m.Text(steptest.ModulesDep)+"\nupdates/dkms/siw.ko:"), 0o644)
	})
	return m, walk.Options{Only: []string{"kernel"}, Answers: step.Answers{"kernel.features": {"siw"}}}
}

func TestTheCheapestRouteIsRecommended(t *testing.T) {
	for want, c := range map[string]struct{ feature, listing string }{
		"dkms install":                       {"siw", ""},
		"linux-modules-extra-6.1.0-50-amd64": {"siw", "/etc/os-release: ID=ubuntu\n/boot/config-6.1.0-50-amd64: CONFIG_RDMA_SIW=m"},
		"olddefconfig":                       {"ipoib-cm", ""},
		"-m mlnx-ofed-kernel -v 24.10":       {"siw", "/etc/infiniband/info:\n/var/lib/dkms/mlnx-ofed-kernel/24.10/source:"},
	} {
		m, setup := lackingSiw(t)
		m.Add(c.listing)
		m.On("apt-get --simulate install", hosttest.Prints(""))
		setup.View, setup.Answers = m.View, step.Answers{"kernel.features": {c.feature}}
		outcome := steptest.MustWalk(t, setup)
		var commands []string
		for _, action := range outcome.Actions {
			commands = append(commands, fmt.Sprint(action.Commands()))
		}
		all := strings.Join(commands, "\n")
		if !strings.Contains(all, want) || strings.Contains(want, "mlnx") && strings.Contains(all, "siw") {
			t.Errorf("want %s, got %v:\n%s", want, outcome.Failure, all)
		}
	}
}

func TestNothingIsMixedWithAVendorStack(t *testing.T) {
	for code, listing := range map[string]string{
		"kernel.vendor-stack-stale": "",
		"kernel.mixed-stacks":       "/lib/modules/6.1.0-50-amd64/updates/dkms/mlx_compat.ko:",
	} {
		m, setup := lackingSiw(t)
		m.Add("/etc/infiniband/info:\n" + listing)
		if outcome := steptest.WalkOn(t, m, setup); steptest.CodeOf(outcome.Failure) != code || outcome.Changed != 0 {
			t.Errorf("want %s, got %+v", code, outcome)
		}
	}
}

func TestAFailedBuildIsTakenBackAndItsFirstErrorShown(t *testing.T) {
	m, setup := lackingSiw(t)
	m.On("dkms install", func(args []string) (string, error) {
		m.Add("/var/lib/dkms/rdma-setup-siw/6.1/build/make.log: siw_cm.c:9:1: error: the real one")
		return hosttest.Fails("Error! Bad return status for module build")(args)
	})
	before, front := m.Files("/usr"), &steptest.User{}
	setup.Front = front
	if outcome := steptest.WalkOn(t, m, setup); outcome.Changed != 0 || len(outcome.Actions) != 0 {
		t.Errorf("what was taken back counts as changed: %+v", outcome.Actions)
	}
	must := expect.In(t, fmt.Sprintf("%+v", front.Seen[len(front.Seen)-1].Facts))
	must.Hold(front.Saw("error: the real one"))
	must.Hold(front.Saw("taken back"))
	must.Hold(maps.Equal(before, m.Files("/usr")))
	expect.Equal(must, m.Text("/var/lib/dpkg/status"), "")
}

func TestABuildWithoutEffectIsNotRepeatedForEver(t *testing.T) {
	m, setup := lackingSiw(t)
	m.On("dkms install", hosttest.Prints(""))
	outcome := steptest.WalkOn(t, m, setup)
	if outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), "still missing") {
		t.Error(outcome.Failure)
	}
}

func TestAKernelAsADependencyIsANamedRisk(t *testing.T) {
	m, setup := lackingSiw(t)
	m.On("apt-get --simulate install", hosttest.Prints("Inst linux-image-6.1.0-59-amd64 (1)"))
	outcome := steptest.WalkOn(t, m, setup)
	if steptest.CodeOf(outcome.Failure) != "setup.risk-not-accepted" || steptest.Ran(m, "apt-get install") {
		t.Errorf("%+v", outcome)
	}
}

func TestUnderSecureBootTheKeyIsEnrolledBeforeTheModuleLoads(t *testing.T) {
	m, setup := lackingSiw(t)
	m.Add("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c: \x06\x00\x00\x00\x01")
	m.On("modinfo -F signer siw", hosttest.Prints("DKMS module signing key"))
	m.On("mokutil --test-key /var/lib/dkms/mok.pub", hosttest.Prints("/var/lib/dkms/mok.pub is not enrolled"))
	front := &steptest.User{}
	setup.Front = front
	outcome := steptest.WalkOn(t, m, setup)
	must := expect.In(t, fmt.Sprintf("%+v, %v", outcome, m.Ran))
	must.Hold(outcome.Reboot)
	must.NotHold(steptest.Ran(m, "modprobe"))
	must.NotHold(steptest.Ran(m, "reboot"))
	must.Hold(front.Saw("mokutil --import"))
	must.Hold(front.Saw("Enroll MOK"))
	m.On("mokutil --test-key /var/lib/dkms/mok.pub", hosttest.Fails("/var/lib/dkms/mok.pub is already enrolled"))
	outcome = steptest.WalkOn(t, m, setup)
	if outcome.Reboot || outcome.Failure != nil || !steptest.Ran(m, "modprobe --all rdma_ucm siw") {
		t.Errorf("%+v, %v", outcome, m.Ran)
	}
}

func TestUnderSecureBootAnUnsignedModuleIsNeverLoaded(t *testing.T) {
	m, setup := lackingSiw(t)
	m.Add("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c: \x06\x00\x00\x00\x01")
	m.On("modinfo -F signer siw", hosttest.Prints(""))
	outcome := steptest.WalkOn(t, m, setup)
	if outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), "without signing it") || steptest.Ran(m, "modprobe") {
		t.Errorf("%+v, %v", outcome, m.Ran)
	}
}

func TestUndoDoesNotCutStorageOffUnasked(t *testing.T) {
	m := steptest.SampleNode(t)
	steptest.WalkOn(t, m, walk.Options{Only: []string{"kernel"}})
	m.Add("/proc/mounts: server:/data /data nfs4 rw,proto=rdma,port=20049 0 0")
	_, err := steptest.Undo(t, m, &steptest.User{}, "")
	if steptest.CodeOf(err) != "setup.risk-not-accepted" || steptest.Ran(m, "--remove") {
		t.Error(err, m.Ran)
	}
}

func TestAKernelWithoutPackagedSourceIsToldWhereToGetIt(t *testing.T) {
	m, setup := lackingSiw(t)
	m.Add("/etc/os-release: ID=ubuntu\n/etc/os-release: VERSION_ID=22.04")
	front := &steptest.User{}
	setup.Front = front
	outcome := steptest.WalkOn(t, m, setup)
	if steptest.CodeOf(outcome.Failure) != "kernel.no-source" || !front.Saw("apt-get source") || outcome.Changed > 0 {
		t.Errorf("%+v", outcome)
	}
}

func TestOldHeadersAreBlamedOnlyWhenTheyAreWhatIsMissing(t *testing.T) {
	for missing, blamed := range map[string]bool{"dkms": false, "linux-headers-6.1.0-50-amd64": true} {
		m, setup := lackingSiw(t)
		m.On("apt-get --simulate install", hosttest.Fails("E: Unable to locate package "+missing))
		said := fmt.Sprint(steptest.WalkOn(t, m, setup).Failure)
		if !strings.Contains(said, "does not offer "+missing) || strings.Contains(said, "old kernel") != blamed {
			t.Error(said)
		}
	}
}
