package explain

import (
	"bytes"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
)

// readConfig judges only what is needed for sure: the core, and the drivers of the adapters that the paste shows.
func (r *Reading) readConfig(data []byte, lines []string) {
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		data = []byte(strings.Join(lines, "\n"))
	}
	config, err := kernel.ParseConfig("", data)
	if err != nil {
		return
	}
	var present, all []*hw.Family
	for _, adapter := range r.Adapters {
		present = append(present, config.Spelling(adapter.Family))
	}
	for _, family := range hw.Families() {
		all = append(all, config.Spelling(family))
	}
	needed := config.Settings(kernel.Required(present))
	r.Options = config.Settings(slices.Concat(kernel.Required(all), kernel.Optional()))
	if config.Excerpt() {
		needed, _ = config.Named(needed)
		r.Options, _ = config.Named(r.Options)
		r.recognise("part of a kernel config")
		r.suggest("rdma-setup kernel check")
	} else {
		r.recognise("a kernel config")
	}
	r.Options = slices.DeleteFunc(r.Options, func(option kernel.Setting) bool { return option.Parent && option.OK })
	if off := symbolsOff(needed); len(off) > 0 {
		r.Findings = append(r.Findings, notBuilt(check.Fail, off, "Run rdma-setup, which builds the driver or a kernel."))
	} else if off := symbolsOff(r.Options); len(off) > 0 {
		r.Findings = append(r.Findings, notBuilt(check.Info, off,
			"Nothing, unless one of those is your card's driver or a feature that you need."))
	}
}

func symbolsOff(options []kernel.Setting) (symbols []string) {
	for _, option := range options {
		if !option.OK {
			symbols = append(symbols, option.Symbol)
		}
	}
	return symbols
}

func notBuilt(severity check.Severity, symbols []string, fix string) check.Finding {
	return check.Finding{Code: "kernel.driver-not-built", Severity: severity, Subject: symbols[0], Fix: fix,
		Observed: "This config has " + text.Few(symbols) + " switched off.", Why: "The kernel was built without it, so there is nothing to load."}
}
