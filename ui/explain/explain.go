// Package explain reads whatever was pasted, rebuilds from it what it can of a machine, and has doctor's checks look at that.
package explain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/engine/catalog"
)

// MaxSize bounds a paste.
const MaxSize = 16 << 20

// Reads lists what a paste may hold.
const Reads = "lspci (also -t, -k and -vv), ibstat, ibstatus, ibv_devinfo, rdma link, show_gids, ibdev2netdev, dmesg and the journal, " +
	"a grep over sysfs, a kernel config or some lines of one, perftest (also its JSON), nccl-tests, " +
	"and the settings and errors of NCCL, UCX and Open MPI"

// ErrNotRecognised means that a text holds nothing that is understood.
var ErrNotRecognised = errors.New("nothing in it is recognised. It reads the output of " + Reads)

// Port is a port of one of the machines in a paste.
type Port struct {
	// Node tells the machines apart. It is empty where there is only one.
	Node string `json:"node,omitempty"`
	fabric.PortStatus
	GIDs []GID `json:"gids,omitempty"`
}

// GID is one of a port's addresses.
type GID struct {
	Index   int    `json:"index"`
	Address string `json:"address"`
	RoCEv2  bool   `json:"roce_v2"`
}

// Reading is what a paste shows.
type Reading struct {
	// Sources names the programs whose output it holds.
	Sources  []string
	Adapters []hw.Adapter
	Ports    []Port
	Rows     []bench.Row
	// Collective is a run of nccl-tests, or nil.
	Collective *bench.Collective
	Options    []kernel.Setting
	// Settings holds NCCL's, UCX's and Open MPI's variables.
	Settings map[string]string
	Findings []check.Finding
	// Unread says what was recognised, and still could not be used.
	Unread []string
	// NotUnderstood holds the first lines that look like errors, or like rows of a listing, and could not be read.
	NotUnderstood []string
	// Next holds the commands that tell more, the most useful first.
	Next []string
}

// Read explains a paste. It looks at nothing else, and runs no program.
func Read(ctx context.Context, steps *catalog.Catalog, data []byte) (Reading, error) {
	lines := text.Undecorated(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return Reading{}, fmt.Errorf("it is empty, so %w", ErrNotRecognised)
	}
	var r Reading
	r.readLspci(lines)
	r.readConfig(data, lines)
	r.readSettings(lines)
	nodes, err := r.readNodes(lines)
	if err != nil {
		return r, err
	}
	r.examine(ctx, steps, nodes)
	r.readPerftest(lines)
	r.readCollective(lines)
	quirks := hw.QuirksMentioned(strings.Join(lines, "\n"))
	r.readMessages(lines, quirks)
	if len(r.Sources) == 0 && len(r.NotUnderstood) > 0 {
		return r, fmt.Errorf("%q is not understood, and %w", r.NotUnderstood[0], ErrNotRecognised)
	}
	if len(r.Sources) == 0 {
		return r, ErrNotRecognised
	}
	r.Findings = quirks.Fit(r.Findings)
	for i := range r.Findings {
		r.Findings[i].Step = "" // the wizard can mend only the machine that it runs on
	}
	slices.SortStableFunc(r.Findings, func(a, b check.Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	r.suggest("sudo rdma-setup doctor")
	return r, ctx.Err()
}

func (r *Reading) recognise(source string) {
	if !slices.Contains(r.Sources, source) {
		r.Sources = append(r.Sources, source)
	}
}

func (r *Reading) didNotUnderstand(lines ...string) {
	const mostLines, longest = 8, 200
	for _, line := range lines {
		line = fmt.Sprintf("%.*s", longest, line)
		if len(r.NotUnderstood) < mostLines && !slices.Contains(r.NotUnderstood, line) {
			r.NotUnderstood = append(r.NotUnderstood, line)
		}
	}
}

func (r *Reading) suggest(command string) {
	if command != "" && !slices.Contains(r.Next, command) {
		r.Next = append(r.Next, command)
	}
}

func (r *Reading) hasFinding(holds func(check.Finding) bool) bool {
	return slices.ContainsFunc(r.Findings, holds)
}

func (r *Reading) readLspci(lines []string) {
	// ibdev2netdev -v starts its lines with an address too.
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, "==>") })
	adapters, err := hw.ParseLspci([]byte(strings.Join(lines, "\n")))
	if err != nil {
		return
	}
	r.recognise("lspci")
	// A function may be listed twice: once among the rest, and once in detail.
	at := map[string]int{}
	for _, adapter := range adapters {
		key := strings.TrimPrefix(adapter.Address, "0000:")
		if i, isListed := at[key]; !isListed {
			at[key], r.Adapters = len(r.Adapters), append(r.Adapters, adapter)
		} else if !r.Adapters[i].Link.Known() {
			r.Adapters[i] = adapter
		}
	}
	if len(adapters) == 0 {
		r.Unread = append(r.Unread, "None of the PCI functions in the paste can do RDMA.")
		r.suggest("lspci -nn")
	}
}

func (r *Reading) readCollective(lines []string) {
	run, found := bench.ReadCollective(lines)
	if !found {
		return
	}
	r.recognise("nccl-tests")
	r.Collective, r.Unread = &run, append(r.Unread, run.Caveats()...)
	if wrong := run.WrongData(); wrong != nil {
		r.Findings = append(r.Findings, *wrong)
	}
}

func (r *Reading) readPerftest(lines []string) {
	paste := strings.Join(lines, "\n")
	if !bench.IsOutput(paste) {
		return
	}
	r.recognise("perftest")
	table, err := bench.ReadSaved([]byte(paste))
	r.Rows = table.Rows
	failure, failed := errors.AsType[*check.Finding](err)
	switch {
	case failed:
	case err != nil:
		r.Unread = append(r.Unread, text.Sentence(fmt.Sprint(err)))
	default:
		failure = bench.FailureAfterRows(lines)
	}
	if failure != nil {
		r.Findings = append(r.Findings, *failure)
	}
}
