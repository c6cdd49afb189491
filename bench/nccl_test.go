package bench

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
	"rdma-setup/internal/text"
)

const twoNodes = `# nThread 1 nGpus 1 minBytes 8 maxBytes 1073741824 step: 2(factor) warmup iters: 5 iters: 20
#  Rank  0 Group  0 Pid   4711 on      alpha device  0 [0000:1b:00] A GPU
#  Rank  1 Group  0 Pid   4712 on       beta device  0 [0000:1b:00] A GPU
alpha:4711:4720 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
           8             2     float     sum      -1    20.10    0.00    0.00      0    19.90    0.00    0.00      0
  1073741824     268435456     float     sum      -1    23342   46.00   46.00      0    23300   46.08   46.08      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 23.02
`

func TestACollectiveIsJudgedByItsLargestSize(t *testing.T) {
	older := strings.NewReplacer("root ", "", "-1 ", "", "#wrong", "error", "Group  0 ", "").Replace(twoNodes)
	failedBefore := strings.NewReplacer("NET/IB", "NET/Socket", "46.00", "1.00", "0 OK", "3 FAILED").Replace(twoNodes) + twoNodes
	for name, output := range map[string]string{"as it is": twoNodes, "with no root": older, "after another run": failedBefore,
		"as pasted": "\ufeffme@alpha:~$ mpirun all_reduce_perf\r\n" + strings.ReplaceAll(twoNodes, "\n", "\r\n\r\n")} {
		c, found := ReadCollective(text.Undecorated([]byte(output)))
		if !found || c.Summary() != "46.0 GB/s of bus bandwidth at 1 GiB, with 2 GPUs on 2 nodes" || !c.OverRDMA || c.OverSockets || c.Wrong {
			t.Errorf("%s: %+v, %s", name, c, c.Summary())
		}
	}
}

func TestARowThatIsCutShortIsNoFigure(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		c, found := ReadCollective(strings.Split(twoNodes[:rapid.IntRange(0, len(twoNodes)).Draw(t, "length")], "\n"))
		if found && c.Largest() != (CollectiveRow{8, 0}) && c.Largest() != (CollectiveRow{1 << 30, 46}) {
			t.Fatal(c)
		}
	})
}

func FuzzReadCollective(f *testing.F) {
	f.Add(twoNodes)
	f.Fuzz(func(t *testing.T, output string) {
		if c, found := ReadCollective(strings.Split(output, "\n")); found {
			if _, err := json.Marshal(c); err != nil || c.Summary() == "" {
				t.Error(c, err)
			}
		}
	})
}
