//go:build lab

package scenarios

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rdma-setup/hw"
)

// buildsDir outlasts a test, so that the kernel is compiled only once. The user nobody must be able to enter it.
var buildsDir = filepath.Join(os.TempDir(), "rdma-setup-lab-builds")

type built struct {
	Release, Path string
	Seconds       float64 `json:"compile_seconds"`
}

func buildOnHost(t testing.TB, result any, args []string) {
	t.Helper()
	var progress strings.Builder
	build := exec.Command(program, append(args, "--json", "--dir", buildsDir)...)
	build.Stderr = &progress
	if output, err := build.Output(); err != nil || json.Unmarshal(output, result) != nil {
		t.Fatalf("%v:\n%s", err, progress.String())
	}
}

func kernelBuild(t testing.TB, args ...string) (b built) {
	t.Helper()
	buildOnHost(t, &b, append([]string{"kernel", "build"}, args...))
	return b
}

func smallKernel(t testing.TB) built {
	return kernelBuild(t, "--config", "testdata/small.config", "--driver", "rdma_rxe", "--features",
		"srp,iser,rds,rds-rdma,nfs-client,nfs-server")
}

func oneDriver(t testing.TB, module string) built {
	headers, _ := filepath.Glob("/lib/modules/6.1.*/build")
	if len(headers) == 0 {
		t.Fatal("install linux-headers-amd64 and linux-source-6.1")
	}
	return kernelBuild(t, "--driver-only", "--driver", module, "--headers", filepath.Base(filepath.Dir(headers[len(headers)-1])))
}

// TestDriversCompileAlone builds every driver that the catalogue says can be built without its kernel.
func TestDriversCompileAlone(t *testing.T) {
	for _, family := range hw.Families() {
		if family.Source == "" {
			continue
		}
		if _, err := os.Stat(oneDriver(t, family.RDMAModule).Path); err != nil {
			t.Error(err)
		}
	}
}

func BenchmarkDriverAgainstKernel(b *testing.B) {
	for b.Loop() {
		if err := os.RemoveAll(buildsDir); err != nil {
			b.Fatal(err)
		}
		driver, kernel := oneDriver(b, "siw").Seconds, smallKernel(b).Seconds
		b.ReportMetric(driver, "driver-s")
		b.ReportMetric(kernel, "kernel-s")
		b.ReportMetric(kernel/driver, "times-faster")
	}
}
