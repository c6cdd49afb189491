package bench

import (
	"errors"
	"strings"
	"testing"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
)

func TestEachEndGetsTheFlagsOfItsOwnGPU(t *testing.T) {
	const nvidia, amd, peerMemory = nvidiaDriver + ":;", amdDriver + ":;", "/sys/module/nvidia_peermem/initstate:;"
	node := func(name, listing, help string) Node {
		return Node{Name: name, View: host.FromListing(hosttest.Server(hosttest.NDR.With(listing + "$ ib_write_bw --help: --size " + help)))}
	}
	test := Test{Operation: Write, Options: Options{GPU: new(3)}}
	path := pathBetween(t, node("a", nvidia+peerMemory, "--use_cuda"), node("b", amd, "--use_rocm --use_rocm_dmabuf"))
	server, client := test.Commands(path)
	if !strings.HasSuffix(host.Quote(client), " --use_cuda=3 127.0.0.1") || !strings.HasSuffix(host.Quote(server), " --use_rocm=3 --use_rocm_dmabuf") ||
		test.checkAble(t.Context(), path) != nil {
		t.Error(client, server)
	}
	for listing, want := range map[string]string{nvidia: "without --use_cuda_dmabuf", "": "driver is loaded"} {
		path = pathBetween(t, node("a", nvidia+peerMemory, "--use_cuda"), node("b", listing, "--use_cuda"))
		if finding, _ := errors.AsType[*check.Finding](test.checkAble(t.Context(), path)); finding == nil || !strings.Contains(finding.Why, want) {
			t.Errorf("got %v, want %s", finding, want)
		}
	}
	test.ServerHasNoGPU = true
	if test.checkAble(t.Context(), path) != nil {
		t.Error("the server needs no GPU")
	}
	if tests, err := With(Pair(Write), test.Options); err != nil || tests[0].GPU == nil || tests[1].GPU != nil {
		t.Errorf("perftest has no write latency from a GPU: %v, %v", tests, err)
	}
}
