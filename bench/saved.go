package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// MaxSavedSize bounds a file of saved output. It has room for the times of a million messages.
const MaxSavedSize = 16 << 20

// ErrNotOutput means that a file holds neither a table of perftest's nor one of its errors.
var ErrNotOutput = errors.New("no perftest table was found")

// ReadSaved reads output that was saved by hand. Where that holds only a failure, the error is a finding with its cause.
func ReadSaved(data []byte) (Table, error) {
	var table Table
	lines := text.Undecorated(data)
	for _, line := range lines {
		table.read(line)
	}
	output := strings.Join(lines, "\n")
	reported, err := readReports(output)
	table.Rows = append(table.Rows, reported...)
	if len(table.Rows) > 0 {
		return table, nil
	}
	if finding := recognise("perftest", output); finding != nil {
		return table, finding
	}
	switch {
	case err != nil:
		return table, fmt.Errorf("%w: %w", ErrNotOutput, err)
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

var ownWords = lazy.Regexp(`\b(ib|raw_ethernet)_\w+_(bw|lat)\b.*: |#bytes|waiting for client to connect|` +
	`failed to modify qp \d+ to |` +
	`\b(bw|latency) test\b|\bbw_average|\bt_avg"? ?:`)

// IsOutput reports whether a paste, which may be of any program, has words that only perftest prints.
func IsOutput(paste string) bool {
	lower := strings.ToLower(paste)
	return ownWords().MatchString(lower) || slices.ContainsFunc(knowledge().Failures, func(known knownFailure) bool {
		return slices.ContainsFunc(known.Signs, func(sign string) bool { return strings.Contains(lower, sign) })
	})
}

// FailureAfterRows finds what ended a test that had printed results before, or returns nil.
func FailureAfterRows(lines []string) *check.Finding {
	var table Table
	end := 0
	for i, line := range lines {
		if table.read(line) {
			end = i
		}
	}
	rest := strings.Join(lines[end:], "\n")
	if finding := recognise("perftest", rest); finding != nil && finding.Code != codeClock && IsOutput(rest) {
		return finding
	}
	return nil
}
