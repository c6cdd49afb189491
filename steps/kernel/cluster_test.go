package kernel_test

import (
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestOtherNodesGetWhatWasBuiltAndNothingOfThisNodesOwn(t *testing.T) {
	const cache = "/var/cache/rdma-setup/"
	m := upgradable(t, "6.1.0-59-amd64")
	m.Add("/opt/rdma-setup/manifests/perftest-abc123:\n" + cache + "perftest-abc123/build/rdma-setup-perftest-abc123.deb:\n" +
		cache + "kernel-1/build/source/include/config/kernel.release: " + oldKernel + "\n" + cache + "kernel-1/build/linux-image-" +
		oldKernel + "_1_amd64.deb:")
	shared := answers.ForOtherNodes(steptest.Steps(), m.View,
		step.Answers{"network.address": {"192.0.2.1/24"}, "subnet.manager": {"here"}, "userspace.build": {"perftest", "opensm"},
			"kernel.route": {"kernel"}})
	var files []string
	answers.Relocate(steptest.Steps(), shared, func(file string) string {
		files = append(files, file[strings.LastIndex(file, "/")+1:])
		return file
	})
	got := strings.Join(files, " ")
	must := expect.In(t, shared)
	expect.Equal(must, got, "siw.ko linux-image-"+oldKernel+"_1_amd64.deb rdma-setup-perftest-abc123.deb")
	expect.Equal(must, strings.Join(shared["userspace.build"], " "), "opensm")
	must.NotHold(shared["network.address"] != nil)
	must.NotHold(shared["subnet.manager"] != nil)
}

func TestALentModuleIsUsedOnlyIfItFitsAndIsNotRemembered(t *testing.T) {
	for builtFor, fits := range map[string]bool{oldKernel: true, "6.1.0-5-amd64": false} {
		m, setup := lackingSiw(t)
		m.On("modinfo", hosttest.Prints(builtFor+" SMP"))
		m.On("install", hosttest.Prints(""))
		m.On("depmod", func([]string) (string, error) {
			return "", m.WriteFile(steptest.ModulesDep, []byte(m.Text(steptest.ModulesDep)+"\nupdates/siw.ko:"), 0o644)
		})
		setup.Led, setup.Answers["kernel.modules"] = true, []string{"/var/tmp/lent/12345678-siw.ko"}
		outcome := steptest.WalkOn(t, m, setup)
		if outcome.Failure != nil || steptest.Ran(m, "dkms") == fits || strings.Contains(m.Text(state.Path)+m.Text(answers.SavedPath), "lent") {
			t.Errorf("%s: %v, %v", builtFor, outcome.Failure, m.Ran)
		}
	}
}
