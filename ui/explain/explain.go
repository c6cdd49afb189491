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
	"rdma-setup/hw/fabric/messages"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/engine/catalog"
)

// MaxSize bounds a paste.
const MaxSize = 16 << 20

// Reads lists what a paste may hold.
const Reads = "lspci, ibstat, ibstatus, ibv_devinfo, rdma link, show_gids, ibdev2netdev, ip, lsmod, dkms status, systemctl status, " +
	"sminfo, iblinkinfo, perfquery, ibqueryerrors, ethtool, mstlink, mlxlink, ucx_info, perftest and nccl-tests; " +
	"dmesg and the journal, a grep over sysfs, and a kernel config; " +
	"and the errors of modprobe, DKMS, vendors' installers, opensm, any program's verbs and rdma_cm calls, NCCL, UCX, libfabric and MPI"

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
	// Facts holds what the other listings show.
	Facts    []Fact
	Findings []check.Finding
	// Unread says what was recognised, and still could not be used.
	Unread []string
	// NotUnderstood holds the first lines that look like errors, or like rows of a listing, and could not be read.
	NotUnderstood []string
	// Next holds the commands that tell more, the most useful first.
	Next []string

	// suspicions are the faults that listings show, whose causes the chain is to find.
	suspicions     []messages.Complaint
	perftestFailed bool
	// alike counts the listings' findings by their code.
	alike map[string]int
}

// Read explains a paste. With the machine that it came from, which may be nil, it tests each possible cause there.
func Read(ctx context.Context, steps *catalog.Catalog, data []byte, machine *Machine) (Reading, error) {
	lines, commands := text.Session(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return Reading{}, fmt.Errorf("it is empty, so %w", ErrNotRecognised)
	}
	r := Reading{alike: map[string]int{}}
	r.readLspci(lines)
	r.readConfig(data, lines)
	r.readSettings(lines)
	nodes, err := r.readNodes(lines)
	if err != nil {
		return r, err
	}
	evidence := r.examine(ctx, steps, nodes)
	if machine != nil {
		evidence = machine.evidence()
	}
	r.readListings(lines)
	r.readPerftest(lines)
	r.readCollective(lines)
	r.findCauses(lines, commands, evidence)
	if len(r.Sources) == 0 && len(r.NotUnderstood) > 0 {
		return r, fmt.Errorf("%q is not understood, and %w", r.NotUnderstood[0], ErrNotRecognised)
	}
	if len(r.Sources) == 0 {
		return r, ErrNotRecognised
	}
	r.settleFindings()
	later := r.Next
	r.Next = nil
	for _, f := range r.Findings {
		r.suggest(f.Next)
	}
	for _, command := range later {
		r.suggest(command)
	}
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
	// From version 4 on, this is only a note.
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, "CPU Frequency is not max") })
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
	if failure == nil {
		return
	}
	r.perftestFailed = true
	if causes := bench.CausesOf(paste, failure.Code); len(causes) > 0 {
		r.suspect(failure.Subject, failure.Observed, failure.Observed,
			messages.Operation{Causes: causes, Code: failure.Code, Severity: failure.Severity})
	} else {
		r.Findings = append(r.Findings, *failure)
	}
}

// settleFindings puts the root cause first, and names no step: the wizard can mend only the machine that it runs on.
func (r *Reading) settleFindings() {
	for i := range r.Findings {
		r.Findings[i].Step = ""
	}
	check.RootFirst(r.Findings)
}
