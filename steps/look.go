package steps

import (
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

// look is what a step may use while it plans: a read-only machine, and the answers.
type look struct {
	*host.View
	answers Answers
	// unapplied names the earlier steps whose changes were previewed but not made.
	unapplied []string
	supply    change.Supply
	sample    bool
	attended  bool
	repairing bool
	foreign   bool   // somebody else set the machine up
	trial     string // the kernel that is on trial, if any
	baseline  map[string]string
	changed   bool // this step has already changed something
	asked     []question
}

// question is a Question that a step asks, and whose answer is kept under a key.
type question struct {
	Question
	key  string
	kind Kind
	// detours offers the tour and practice beside the options.
	detours bool
}

// ask notes the question for the walk to put, and returns the answer so far: the one given, or else the recommended one.
func (l *look) ask(q question) []string {
	if given, ok := l.answers[q.key]; ok {
		q.Default = given
	} else {
		for _, option := range q.Options {
			if option.Recommended {
				q.Default = append(q.Default, option.Value)
			}
		}
	}
	l.asked = append(l.asked, q)
	return q.Default
}

func (l *look) isAnswered(key string) bool { return l.answers[key] != nil }

func (l *look) choose(key, prompt string, options ...Option) string {
	return first(l.ask(question{key: key, kind: Choice, Question: Question{Prompt: prompt, Options: options}}))
}

func (l *look) tick(key, prompt string, options []Option) []string {
	return l.ask(question{key: key, kind: Checklist, Question: Question{Prompt: prompt, Options: options}})
}

func (l *look) write(key, prompt string, check func(string) error) string {
	return first(l.ask(question{key: key, kind: Text, Question: Question{Prompt: prompt, Check: check}}))
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// awaits reports whether any of the named steps has changes that were not made.
func (l *look) awaits(steps ...string) bool {
	return slices.ContainsFunc(steps, func(name string) bool { return slices.Contains(l.unapplied, name) })
}

// subject is what is being set up.
type subject struct {
	adapters []hw.Adapter
	devices  []hw.Device
	software *hw.Family // the kind of software device that is wanted, if any
}

func (l *look) subject() subject {
	s := subject{adapters: hw.Adapters(l.View), devices: hw.Devices(l.View)}
	// Answers from a node without an adapter must not put a software device beside a real one.
	if len(s.adapters) > 0 {
		return s
	}
	s.software = hw.FamilyNamed(first(l.answers[keySoftware]))
	for _, device := range s.devices {
		if s.software == nil {
			s.software = device.SoftwareFamily()
		}
	}
	return s
}

func (s subject) families() []*hw.Family {
	var families []*hw.Family
	for _, adapter := range s.adapters {
		if !slices.Contains(families, adapter.Family) {
			families = append(families, adapter.Family)
		}
	}
	if s.software != nil {
		families = append(families, s.software)
	}
	return families
}

func (s subject) ports() []hw.Port {
	var ports []hw.Port
	for _, device := range s.devices {
		ports = append(ports, device.Ports...)
	}
	return ports
}

// infiniBand goes by the ports where there are any, and until the driver is loaded by the adapter's PCI class.
func (s subject) infiniBand() bool {
	if ports := s.ports(); len(ports) > 0 {
		return slices.ContainsFunc(ports, func(p hw.Port) bool { return p.InfiniBand })
	}
	return slices.ContainsFunc(s.adapters, hw.Adapter.InfiniBandClass)
}
