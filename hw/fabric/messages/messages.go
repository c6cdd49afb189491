// Package messages knows what the kernel, libibverbs, NCCL, UCX and Open MPI mean by their complaints.
package messages

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
)

// Two sources of messages are not one program.
const (
	Kernel     = "the kernel"
	AnyProgram = "an RDMA program"
)

// Message is a row of assets/messages.toml, which explains the fields.
type Message struct {
	From        string         `toml:"from"`
	Signs       []string       `toml:"signs"`
	Pattern     string         `toml:"pattern"`
	With        string         `toml:"with"`
	Unless      string         `toml:"unless"`
	ClearedBy   []string       `toml:"cleared_by"`
	QuotesFirst bool           `toml:"quotes_first"`
	Symptom     bool           `toml:"symptom"`
	LastResort  bool           `toml:"last_resort"`
	Code        string         `toml:"code"`
	Severity    check.Severity `toml:"severity"`
	Says        string         `toml:"says"`
	Why         string         `toml:"why"`
	Fix         string         `toml:"fix"`
	Next        string         `toml:"next"`
}

var table = assets.Table[struct {
	Messages []*Message `toml:"message"`
}]("messages.toml")

// All lists the messages that are understood.
func All() []*Message { return table().Messages }

// Found is a message that a text holds.
type Found struct {
	check.Finding
	Message *Message
	// Line is the first that has it, and Next the command that tells more, or "".
	Line, Next string
}

// Find reads a log. Each message counts once for each subject, and not at all if a later line shows that it has passed.
func Find(lines []string) []Found {
	found, _ := Read(lines)
	return found
}

// Read is Find, and also returns the lines that look like errors and are none of the known messages.
func Read(lines []string) (found []Found, unknown []string) {
	s := search{whole: strings.Join(lines, "\n"), holds: map[string]bool{}, seen: map[sighting]bool{}, counts: map[*Message]int{}}
	for _, line := range unwrap(lines) {
		lower := strings.ToLower(line.text)
		s.found = slices.DeleteFunc(s.found, func(f Found) bool {
			cleared := containsAny(lower, f.Message.ClearedBy) && strings.Contains(lower, strings.ToLower(f.Subject))
			if cleared {
				delete(s.seen, sighting{f.Message, f.Subject})
			}
			return cleared
		})
		if s.read(line.text, lower) {
			continue
		}
		// Each part is judged by itself, since lines that only look wrapped may have been joined.
		for _, part := range line.parts {
			if looksLikeError(strings.ToLower(part)) {
				unknown = append(unknown, strings.Join(strings.Fields(part), " "))
			}
		}
	}
	for i, f := range s.found {
		if f.Message.QuotesFirst {
			s.found[i].Observed += firstComplaint(lines, f)
		}
		if more := s.counts[f.Message] - mostAlike; more > 0 {
			s.found[i].Observed += " " + strconv.Itoa(more) + " more like it are not listed."
			s.counts[f.Message] = 0
		}
	}
	return s.found, unknown
}

var (
	errorSigns = []string{"fatal", "error", "fail", "cannot", "n't", "not ", "unable", "denied", "no such", "refused", "timed out",
		"segmentation", "panic", "invalid", " warn ", "bug:", "oops", "call trace"}
	errorWords = lazy.Regexp(`\b(fatal|error|failed|failure|cannot|can't|couldn't|could not|unable to|denied|no such|not found|` +
		`not permitted|not supported|refused|timed out|segmentation fault|panic|invalid|(nccl|ucx) +warn|bug:|oops|call trace)([^\w+-]|$)`)
	// A healthy machine says these: in the names of capabilities and tables, of optional plugins, and of any vendor's module.
	harmlessWords = lazy.Regexp(`error reporting|<access denied>|invalid (widths|speed|mtu|value)|^#|^\s*(lnk|dev)(cap|ctl|sta)|` +
		`first error pointer|(core clock|obff|emergencypowerreduction|timeout:) not supported|error record serialization|` +
		`nccl info \w+/plugin|module verification failed`)
)

func looksLikeError(lower string) bool {
	return containsAny(lower, errorSigns) && errorWords().MatchString(lower) && !harmlessWords().MatchString(lower)
}

var complaint = lazy.Regexp(`(?i)fail|error|timeout|timed out|abort|missing`)

// firstComplaint gives a sentence with the first line that complains of a finding's subject, if that is not the finding's own.
func firstComplaint(lines []string, f Found) string {
	for _, line := range lines {
		if _, words, ok := strings.Cut(line, f.Subject); ok && complaint().MatchString(words) && len(words) < 300 {
			words = strings.Join(strings.Fields(strings.TrimPrefix(words, ":")), " ")
			if strings.Contains(f.Line, words) {
				return ""
			}
			return " Its first complaint was: " + words
		}
	}
	return ""
}

type sighting struct {
	message *Message
	subject string
}

type search struct {
	whole  string
	holds  map[string]bool // whether a pattern is anywhere in the whole text
	seen   map[sighting]bool
	found  []Found
	counts map[*Message]int
}

// mostAlike keeps a log of a thousand nodes readable. It holds for each message by itself, so that none can crowd out another.
const mostAlike = 50

func (s *search) read(line, lower string) (isKnown bool) {
	for _, m := range All() {
		if !containsAny(lower, m.Signs) {
			continue
		}
		pattern := compile(m.Pattern)
		at := pattern.FindStringSubmatchIndex(line)
		isKnown = isKnown || at != nil && m.With == ""
		if at == nil || m.With != "" && !s.has(m.With) || m.Unless != "" && s.has(m.Unless) {
			continue
		}
		fill := func(words string) string {
			return string(pattern.ExpandString(nil, strings.ReplaceAll(words, "$(", "$$("), line, at))
		}
		subject := cmp.Or(fill("${subject}"), m.From)
		if s.seen[sighting{m, subject}] {
			return true
		}
		s.seen[sighting{m, subject}] = true
		s.counts[m]++
		if s.counts[m] <= mostAlike {
			s.found = append(s.found, Found{Message: m, Line: strings.Join(strings.Fields(line), " "), Next: fill(m.Next),
				Finding: check.Finding{Code: m.Code, Severity: m.Severity, Subject: subject, Observed: fill(m.Says), Why: m.Why, Fix: fill(m.Fix)}})
		}
		return true
	}
	return isKnown
}

func (s *search) has(pattern string) bool {
	if _, known := s.holds[pattern]; !known {
		s.holds[pattern] = compile(pattern).MatchString(s.whole)
	}
	return s.holds[pattern]
}

func containsAny(line string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) })
}

var compiled sync.Map

// compile waits until a pattern is needed, since a healthy machine's log needs none.
func compile(pattern string) *regexp.Regexp {
	if known, ok := compiled.Load(pattern); ok {
		return known.(*regexp.Regexp)
	}
	expanded := strings.NewReplacer("DRIVER", Drivers(), "PCIe", "PCIe", "PCI",
		`[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`).Replace(pattern)
	result := regexp.MustCompile("(?i)" + expanded)
	compiled.Store(pattern, result)
	return result
}

// Drivers is a pattern for the name of any RDMA adapter's module.
func Drivers() string {
	modules := []string{"mlx4_en"}
	for _, family := range hw.Families() {
		modules = append(modules, family.Modules()...)
	}
	return `\b(?:` + strings.Join(modules, "|") + `)\b`
}
