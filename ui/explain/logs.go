package explain

import (
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/chain"
	"rdma-setup/hw/fabric/messages"
	"rdma-setup/hw/fabric/signal"
	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
)

// findCauses has the chain explain the complaints, by all that the paste or the machine shows.
func (r *Reading) findCauses(lines, commands []string, evidence chain.Evidence) {
	quirks := hw.QuirksMentioned(strings.Join(lines, "\n"))
	log := messages.Read(slices.DeleteFunc(slices.Clone(lines), quirks.Harmless), commands...)
	if len(log.Speakers) == 0 {
		log.Speakers = messages.Read(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !quirks.Harmless(line) })).Speakers
	}
	for _, speaker := range log.Speakers {
		r.recogniseSpeaker(speaker)
	}
	// perftest's complaints have a reader of their own.
	if r.perftestFailed {
		log.Complaints = slices.DeleteFunc(log.Complaints, func(c messages.Complaint) bool { return c.By == messages.AnyProgram })
	} else {
		r.didNotUnderstand(slices.DeleteFunc(log.Unknown, r.isOfAListing)...)
	}
	log.Complaints = append(log.Complaints, r.suspicions...)
	check.RootFirst(r.Findings)
	evidence.Findings = slices.Concat(r.Findings, evidence.Findings)
	own := len(r.Findings)
	known, found := chain.Explain(log, evidence)
	// Of the machine's own findings, those count that explain a complaint, or that stop RDMA altogether.
	r.Findings = known[:own]
	for i, f := range known[own:] {
		if f.Severity == check.Fail || f.Why != evidence.Findings[own+i].Why {
			r.Findings = append(slices.Clip(r.Findings), f)
		}
	}
	for _, one := range found {
		isSaid := r.hasFinding(func(f check.Finding) bool {
			return f.Code == one.Code && strings.HasSuffix(one.Subject, f.Subject) && f.Severity != check.Warn
		})
		if !isSaid {
			r.Findings = append(slices.Clip(r.Findings), one.Finding)
		}
	}
	r.Findings = quirks.Fit(r.Findings)
}

var listingField = lazy.Regexp(`^("?[A-Z][\w ()\[\]/.,-]{3,50}"? ?:|Error check on lid|Errors for |#warn: )`)

// lackedFeature is how ibv_devinfo -v lists what a card does not offer.
var lackedFeature = lazy.Regexp(`^((completion_timestamp_mask|core clock|tag matching) not supported|Unknown flags: 0x\w+)$`)

// isOfAListing reports whether a line is a field that only sounds like an error, such as "Symbol Errors: 0".
func (r *Reading) isOfAListing(line string) bool {
	hasFields := func(source string) bool {
		return slices.Contains([]string{signal.Mstlink, signal.Ethtool, "ibqueryerrors"}, source)
	}
	return slices.ContainsFunc(r.Sources, hasFields) && listingField().MatchString(line) ||
		slices.Contains(r.Sources, "ibv_devinfo") && lackedFeature().MatchString(line)
}

func (r *Reading) recogniseSpeaker(speaker string) {
	switch {
	case speaker == messages.Kernel:
		r.recognise("the kernel's log")
	case speaker != messages.AnyProgram || len(r.Sources) == 0:
		r.recognise(speaker)
	}
}

var (
	variableLine = lazy.Regexp(`^\s*(?:\S+:)?(?:export +|declare -x +|-[xe] +)?((?:NCCL|UCX|` +
		`OMPI_MCA)_\w+)=["']?([^\s"'$]*)["']?\s*\\?\s*(#.*)?$`)
	ncclNotes = lazy.Regexp(`NCCL INFO (NCCL_\w+) set (?:by environment )?to (\S+?)\.?$`)
)

// readSettings takes the lines that are nothing but an assignment, and those in which NCCL repeats one.
// A variable in a sentence may be only something that was tried.
func (r *Reading) readSettings(lines []string) {
	r.Settings = map[string]string{}
	for _, line := range lines {
		if !strings.Contains(line, "NCCL_") && !strings.Contains(line, "UCX_") && !strings.Contains(line, "OMPI_") {
			continue
		}
		if match := variableLine().FindStringSubmatch(line); match != nil {
			r.Settings[match[1]] = match[2]
			r.recognise("a job's settings")
		} else if match := ncclNotes().FindStringSubmatch(line); match != nil {
			r.Settings[match[1]] = match[2]
		}
	}
}
