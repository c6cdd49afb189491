package bench

import (
	"fmt"
	"strings"

	"rdma-setup/internal/check"
)

// knownFailures are perftest's complaints, with what they usually mean. The first that matches wins.
var knownFailures = []struct{ sign, code, why, fix string }{
	{"failed to run command", "bench.perftest-missing", "perftest is not installed there.", "Run rdma-setup on that node, and keep perftest in its package list."},
	{"Couldn't allocate MR", "userspace.memlock-low", "The user who runs the test may not lock enough memory.", "Log in again after the limit has been raised, or test as root."},
	{"Did not detect devices", "userspace.provider-missing", "The kernel has a device, but programs there cannot open it.", "Run rdma-setup on that node, to install the provider library."},
	{"Couldn't connect to", "network.firewall", "The test begins with a TCP connection, and that was refused or filtered.", "Let the two nodes reach each other on TCP port 18515 and the few above it."},
	{"Correlation coefficient", "bench.clock-unsteady", "perftest could not time the processor's clock, which happens on a busy machine. It is no network fault.", "Try again when the machine is quieter."},
	{"Completion with error", "bench.transfer-failed", "The ends connected, but RDMA packets did not get through.", "Compare the two ends' MTU, and on Ethernet let UDP port 4791 through."},
}

// explain reads the client first: a server says only that its client has gone.
func explain(test Test, path Path, clientOutput, serverOutput string, cause error) error {
	finding := &check.Finding{
		Code: "bench.failed", Severity: check.Fail, Subject: test.Program,
		Observed: fmt.Sprintf("%s did not finish: %s", test.Program, strings.Split(cause.Error(), "\n")[0]),
		Why:      "The two ends could not complete a test.",
		Fix:      "Check the link between them, and that RDMA is set up on both.",
	}
	for _, side := range []struct{ name, output string }{{path.Client.Name, clientOutput}, {path.Server.Name, serverOutput}} {
		for _, known := range knownFailures {
			for line := range strings.Lines(side.output) {
				if strings.Contains(line, known.sign) {
					finding.Code, finding.Why, finding.Fix = known.code, known.why, known.fix
					finding.Observed = fmt.Sprintf("%s failed on %s: %s", test.Program, side.name, strings.TrimSpace(line))
					return finding
				}
			}
		}
	}
	return finding
}
