package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// ownReason starts every reason that we give. By it we know a node that we have drained.
const ownReason = "rdma-setup: "

// Reason says in one line why the node should take no jobs, or is "".
func (h Health) Reason() string {
	const longest = 200
	rails, active := h.rails()
	i := slices.IndexFunc(h.Findings, func(f check.Finding) bool {
		// Ports that are up go on working without their manager, and its absence would drain the whole cluster at once.
		return f.Severity == check.Fail && (f.Code != "subnet.no-manager" || active < rails)
	})
	if i < 0 {
		return ""
	}
	// scontrol takes a quotation mark for the end of the reason.
	reason := []rune(strings.ReplaceAll(oneLine(h.Findings[i].Code+": "+h.Findings[i].Observed), `"`, "'"))
	return string(reason[:min(len(reason), longest)])
}

var (
	nodeState  = lazy.Regexp(`(?m)^\s*State=(\S+)`)
	nodeReason = lazy.Regexp(`(?m)^\s*Reason=(.*)$`)
)

// TellSlurm drains a node for a reason, or with none resumes it. It touches no node that somebody else has drained or set down.
// It says what it did, or returns "".
func TellSlurm(ctx context.Context, programs host.Programs, hostname, reason string) (string, error) {
	scontrol := func(args ...string) (string, error) {
		return host.Output(ctx, programs, host.Command{Args: append([]string{"scontrol"}, args...)})
	}
	// Slurm may know the host under another name.
	node, _, _ := strings.Cut(hostname, ".")
	if aliases, err := scontrol("show", "aliases", node); err == nil && len(strings.Fields(aliases)) == 1 {
		node = strings.TrimSpace(aliases)
	}
	described, err := scontrol("show", "node", node)
	state := nodeState().FindStringSubmatch(described)
	if err != nil || state == nil {
		return "", fmt.Errorf("cannot ask Slurm about %s: %w", node, cmp.Or(err, errors.New("it names no state")))
	}
	given := append(nodeReason().FindStringSubmatch(described), "", "")[1]
	isOurs, isDrained := strings.HasPrefix(given, ownReason), strings.Contains(state[1], "DRAIN")
	isOut := isDrained || given != "" || strings.Contains(state[1], "DOWN") || strings.Contains(state[1], "FAIL")
	switch {
	case reason != "" && (!isOut || isOurs && !strings.HasPrefix(given, ownReason+reason)):
		_, err = scontrol("update", "NodeName="+node, "State=DRAIN", "Reason="+ownReason+reason)
		return "Drained " + node + ".", err
	case reason == "" && isOurs && isDrained:
		// Unlike RESUME, this does not also bring back a node that has gone down since.
		_, err = scontrol("update", "NodeName="+node, "State=UNDRAIN")
		return "Resumed " + node + ".", err
	}
	return "", nil
}
