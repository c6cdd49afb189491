package bench

import (
	"errors"
	"fmt"
	"strings"

	"rdma-setup/internal/system/text"
)

// MaxSavedSize bounds a file of saved output. It has room for the times of a million messages.
const MaxSavedSize = 16 << 20

// ErrNotOutput means that a file holds neither a table of perftest's nor one of its errors.
var ErrNotOutput = errors.New("no perftest table was found")

// ReadSaved reads output that was saved by hand. Where that holds only a failure, the error is a finding with its cause.
func ReadSaved(data []byte) (Table, error) {
	var table Table
	lines := text.Lines(data)
	for _, line := range lines {
		table.read(line)
	}
	if len(table.Rows) > 0 {
		return table, nil
	}
	output := strings.Join(lines, "\n")
	if finding := recognise("perftest", output); finding != nil {
		return table, finding
	}
	switch {
	case strings.Contains(output, "BW_average") || strings.Contains(output, "t_typical\""):
		return table, fmt.Errorf("%w: this is a report from --out_json, which keeps only the last size; save what perftest prints", ErrNotOutput)
	case len(table.Unread) > 0 && table.columns == nil:
		return table, fmt.Errorf("%w: line %d looks like a row, but its units are in the heading that starts with #bytes, which is "+
			"missing", ErrNotOutput, table.Unread[0])
	case len(table.Unread) > 0:
		return table, fmt.Errorf("%w: line %d does not fit the heading above it", ErrNotOutput, table.Unread[0])
	case table.columns != nil || strings.Contains(output, serverBanner):
		return table, fmt.Errorf("%w: the test was cut off before its first result; if this is the server's output, save the client's",
			ErrNotOutput)
	}
	return table, fmt.Errorf("%w: one starts with #bytes, in the output of a program such as ib_write_bw", ErrNotOutput)
}
