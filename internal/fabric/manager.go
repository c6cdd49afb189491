package fabric

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

// Presence is whether a subnet manager answers on a port.
type Presence int

// Only a question that really reached the fabric can give Absent.
const (
	Unknown Presence = iota
	Absent
	Present
)

// Manager is the answer to "does a subnet manager serve this port?".
type Manager struct {
	Presence Presence
	Detail   string
}

var managerReply = regexp.MustCompile(`sm lid (\d+) sm guid (0x[0-9a-f]+).* priority (\d+) state \d+ SMINFO_`)

// AskManager asks the fabric with sminfo. A port's own state is no evidence: it stays ACTIVE after its manager dies.
func AskManager(ctx context.Context, view *host.View, port hw.Port) Manager {
	output, err := view.Query(ctx, "sminfo", "--Ca", port.Device, "--Port", strconv.Itoa(port.Number))
	if match := managerReply.FindStringSubmatch(output); match != nil {
		return Manager{Present, "a manager answers (GUID " + match[2] + ", priority " + match[3] + ")"}
	}
	switch {
	case errors.Is(err, host.ErrUnknown):
		return Manager{Unknown, "unknown: only sminfo on the live machine can tell"}
	case errors.Is(err, fs.ErrNotExist):
		return Manager{Unknown, "unknown: sminfo is not installed"}
	case strings.Contains(output, "failed: query"):
		return Manager{Absent, "no manager answers"}
	case strings.Contains(output, "Failed to open"):
		return Manager{Unknown, "unknown: sminfo may not open the port (it needs root and ib_umad)"}
	case err != nil:
		return Manager{Unknown, "unknown: " + err.Error()}
	}
	return Manager{Unknown, "unknown: sminfo's answer was not understood"}
}

// LocalManagerRuns reports whether opensm is running on this machine.
func LocalManagerRuns(view *host.View) bool { return len(view.Processes("opensm")) > 0 }
