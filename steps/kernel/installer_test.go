package kernel_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/workshop"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestTheInstallerRunsOnlyFromAGoodDownload(t *testing.T) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.WriteHeader(&tar.Header{Name: "erdma_installer/install.sh", Mode: 0o755}), writer.Close()); err != nil {
		t.Fatal(err)
	}
	good := archive.Bytes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good.tar":
			_, _ = w.Write(good)
		case "/corrupt.tar":
			_, _ = w.Write(bytes.ToUpper(good))
		case "/truncated.tar":
			w.Header().Set("Content-Length", strconv.Itoa(len(good)))
			_, _ = w.Write(good[:100])
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	for name, want := range map[string]string{"good": "modules are in it", "corrupt": "its SHA-256 is", "truncated": "cut off",
		"missing": "404"} {
		t.Run(name, func(t *testing.T) {
			m, front := steptest.AlibabaInstance(t), &steptest.User{}
			m.Add(steptest.ElasticAdapter)
			repository := map[string][]string{}
			for name := range strings.FieldsSeq("dkms openssl gcc make xz-utils linux-headers-6.1.0-50-amd64 linux-headers-amd64 " +
				"debhelper autotools-dev libnl-3-dev libnl-route-3-dev cmake") {
				repository[name] = nil
			}
			m.Apt(repository)
			for _, program := range []string{"rm -rf", "install -d", "tar --extract"} {
				m.On(program, hosttest.Prints(""))
			}
			m.On("touch", func(args []string) (string, error) { return "", m.WriteFile(args[1], nil, 0o644) })
			m.On("./install.sh --batch", func([]string) (string, error) {
				return "", m.WriteFile(steptest.ModulesDep, []byte(m.Text(steptest.ModulesDep)+"\nupdates/dkms/erdma.ko:"), 0o644)
			})
			installer := fmt.Sprintf("%s/%s.tar#sha256=%x", server.URL, name, sha256.Sum256(good))
			outcome := steptest.WalkOn(t, m,
				walk.Options{Only: []string{"kernel"}, Front: front,
					Answers: step.Answers{"kernel.route": {"installer"}, "kernel.erdma_installer": {installer}}})
			isGood := name == "good"
			must := expect.In(t, fmt.Sprintf("%v, %v", outcome.Failure, m.Ran))
			must.Hold(front.Saw(want))
			expect.Equal(must, isGood, (outcome.Failure == nil))
			expect.Equal(must, isGood, steptest.Ran(m, "install.sh"))
			expect.Equal(must, isGood, steptest.Ran(m, "tar "))
			expect.Equal(must, isGood, steptest.Ran(m, "apt-get install"))
			if left := m.Files(workshop.DefaultBase()); !isGood && len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}
