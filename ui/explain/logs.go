package explain

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/messages"
	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
)

// logSigns recognise a log that has no complaint in it. Each pattern is tried only on a line that has its word.
var logSigns = sync.OnceValue(func() []logSign {
	return []logSign{
		{"the kernel's log", ":", regexp.MustCompile(`(?i)^(kernel: )?(` + messages.Drivers() + ` [0-9a-f]{4}:[0-9a-f]{2}:|` +
			`cx7-pcie-hotplug |infiniband \w+\d: |pci \S+ \[15b3:)`)},
		{"NCCL", "nccl ", regexp.MustCompile(`(?i)\bNCCL (INFO|WARN) `)},
		{"UCX", "ucx ", regexp.MustCompile(`(?i)\bUCX +(ERROR|WARN|INFO|DIAG|DEBUG) `)},
	}
})

type logSign struct {
	source, word string
	pattern      *regexp.Regexp
}

func (r *Reading) readMessages(lines []string, quirks hw.Quirks) {
	for _, sign := range logSigns() {
		if slices.ContainsFunc(lines, func(line string) bool {
			return strings.Contains(strings.ToLower(line), sign.word) && sign.pattern.MatchString(strings.TrimSpace(line))
		}) {
			r.recognise(sign.source)
		}
	}
	found, unknown := messages.Read(lines)
	// perftest's complaints have a reader of their own.
	if !r.hasFinding(func(f check.Finding) bool { return f.Subject == "perftest" }) {
		r.didNotUnderstand(slices.DeleteFunc(unknown, quirks.Harmless)...)
	}
	found = slices.DeleteFunc(found, func(one messages.Found) bool { return quirks.Harmless(one.Line) })
	// Causes come first, so that a symptom can see whether one has been found.
	slices.SortStableFunc(found, func(a, b messages.Found) int { return vagueness(a) - vagueness(b) })
	hadCause := r.hasFinding(explains)
	for _, one := range found {
		r.recogniseMessage(one.Message.From)
		isSaid := r.hasFinding(func(f check.Finding) bool {
			return f.Code == one.Code && (f.Subject == "perftest" || strings.HasSuffix(one.Subject, f.Subject) && f.Severity != check.Warn)
		})
		if isSaid || one.Message.Symptom && hadCause || one.Message.LastResort && r.hasFinding(isAlarm) {
			continue
		}
		hadCause = hadCause || !one.Message.Symptom && explains(one.Finding)
		if one.Message.LastResort {
			one.Observed += " It says: " + one.Line
		}
		r.Findings = append(r.Findings, one.Finding)
		r.suggest(one.Next)
	}
}

func (r *Reading) recogniseMessage(from string) {
	switch {
	case from == messages.Kernel:
		r.recognise("the kernel's log")
	case from != messages.AnyProgram || len(r.Sources) == 0:
		r.recognise(from)
	}
}

func vagueness(one messages.Found) int {
	switch {
	case one.Message.LastResort:
		return 2
	case one.Message.Symptom:
		return 1
	}
	return 0
}

func isAlarm(f check.Finding) bool { return f.Severity != check.Info }

// explains reports whether a finding could be the cause of a failed job. Something that is only slow is not.
func explains(f check.Finding) bool {
	return f.Severity == check.Fail || f.Severity == check.Warn &&
		(strings.HasSuffix(f.Code, "-pinned") || f.Code == "kernel.memory-unpinnable")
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
