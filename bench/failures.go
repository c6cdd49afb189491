package bench

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

const clockFailure = "correlation coefficient"

// The codes that a run treats specially.
const (
	codeClock       = "bench.clock-unsteady"
	codeOtherEnd    = "bench.other-end-stopped"
	codeTransfer    = "bench.transfer-failed"
	codeUnsupported = "bench.unsupported"
	codeNoPerftest  = "bench.perftest-missing"
	codeNoDevice    = "bench.no-device"
	codeFirewall    = "network.firewall"
)

type knownFailure struct {
	Signs []string `toml:"signs"`
	Vague []string `toml:"vague"`
	With  []string `toml:"with"`
	Means string   `toml:"means"`
	Tries int      `toml:"tries"`
	Code  string   `toml:"code"`
	Why   string   `toml:"why"`
	Fix   string   `toml:"fix"`
	// Causes are for a paste, of whose machines nothing else is known.
	Causes []string `toml:"causes"`
}

var knowledge = assets.Table[struct {
	Failures []knownFailure `toml:"failure"`
}]("perftest.toml")

// KnownFailures lists the complaints of perftest's that are understood, each with the first words that it is known by.
func KnownFailures() []check.Finding {
	var findings []check.Finding
	for _, known := range knowledge().Failures {
		words := slices.Concat(known.Signs, known.Vague)[0]
		if known.With != nil {
			words += ", and " + known.With[0]
		}
		findings = append(findings, *fault(known.Code, "perftest", words, known.Why, known.Fix))
	}
	return findings
}

func (k knownFailure) signs() []string { return slices.Concat(k.Vague, k.Signs) }

func match(output string) (failure knownFailure, line string) {
	lower := strings.ToLower(output)
	isThere := func(sign string) bool { return strings.Contains(lower, sign) }
	for _, known := range knowledge().Failures {
		signs := known.signs()
		i := slices.IndexFunc(signs, isThere)
		if i < 0 || known.With != nil && !slices.ContainsFunc(known.With, isThere) {
			continue
		}
		for line := range strings.Lines(output) {
			if strings.Contains(strings.ToLower(line), signs[i]) {
				return known, strings.Join(strings.Fields(line), " ")
			}
		}
	}
	return knownFailure{}, ""
}

// CausesOf names the entries of causes.toml that fit the failure in an output, if it can have several.
func CausesOf(output, code string) []string {
	if known, _ := match(output); known.Code == code {
		return known.Causes
	}
	return nil
}

// recognise finds the cause in what a program printed, or returns nil.
func recognise(who, output string) *check.Finding {
	known, line := match(output)
	if line == "" {
		return nil
	}
	if known.Means != "" {
		line = strings.TrimSuffix(line, ".") + ". " + known.Means
	}
	return fault(known.Code, who, who+" failed: "+line, known.Why, known.Fix)
}

// explain reads the client first, unless that says only that its server has gone.
func explain(program string, path Path, clientOutput, serverOutput string, cause error) *check.Finding {
	near, far := recognise(program+" on "+path.Client.Name, clientOutput), recognise(program+" on "+path.Server.Name, serverOutput)
	near, far = unlessUnlimited(near, path.Client.View), unlessUnlimited(far, path.Server.View)
	switch {
	case far != nil && far.Code != codeOtherEnd &&
		(near == nil || near.Code == codeOtherEnd || near.Code == codeTransfer && far.Code != codeClock):
		return far
	case near != nil:
		return near
	}
	return fault("bench.failed", program, text.Sentence(program+" did not finish: "+strings.Split(cause.Error(), "\n")[0]),
		"The two ends could not complete a test.", "Run \"rdma-setup doctor\" on both.")
}

var effectiveCapabilities = lazy.Regexp(`CapEff:\s*([0-9a-f]+)`)

// unlessUnlimited takes back the blame on the limit of locked memory where that does not bind, as for root outside a container.
func unlessUnlimited(finding *check.Finding, view *host.View) *check.Finding {
	const mayLockMemory = 1 << 14
	if finding == nil || finding.Code != "userspace.memlock-low" || view == nil {
		return finding
	}
	if mask := effectiveCapabilities().FindStringSubmatch(view.Text("/proc/self/status")); mask != nil {
		if bits, _ := strconv.ParseUint(mask[1], 16, 64); bits&mayLockMemory != 0 && view.Container() == "" {
			return fault("bench.memory-refused", finding.Subject, finding.Observed,
				"No limit on locked memory binds this user, and the output does not say what else was lacking.", "Read the end of dmesg there.")
		}
	}
	return finding
}

func fault(code, subject, observed, why, fix string) *check.Finding {
	return &check.Finding{Code: code, Severity: check.Fail, Subject: subject, Observed: observed, Why: why, Fix: fix}
}

func hasCode(err error, codes ...string) bool {
	finding, ok := errors.AsType[*check.Finding](err)
	return ok && slices.Contains(codes, finding.Code)
}

// Unsupported reports whether a test failed only because the device cannot do it.
func Unsupported(err error) bool { return hasCode(err, codeUnsupported) }

// Bare reports whether a node could not take part because RDMA has not been set up on it.
func Bare(err error, node Node) bool {
	finding, ok := errors.AsType[*check.Finding](err)
	return ok && finding.Subject == node.Name && hasCode(err, codeNoDevice, codeNoPerftest)
}
