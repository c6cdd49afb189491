// Package redact replaces names, addresses and GUIDs with made-up ones. One key always gives the same ones,
// and addresses that shared a network still do, so that a redacted machine has the findings of the real one.
package redact

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
)

// Redactor holds a key, and the names that are to be replaced.
type Redactor struct {
	key []byte
	// hosts are in lower case. A stem is a host's name with 0 for each digit, by which its like are known without being named.
	hosts, stems, domains map[string]bool
	phrases               []string
	replacer              *strings.Replacer
}

// New makes a redactor. Whoever has the key can test a guess at what was replaced.
func New(key string) *Redactor {
	return &Redactor{key: []byte(key), hosts: map[string]bool{}, stems: map[string]bool{}, domains: map[string]bool{}}
}

func (r *Redactor) hash(kind string, data []byte) []byte {
	mac := hmac.New(sha256.New, r.key)
	mac.Write(append([]byte(kind+"\x00"), data...))
	return mac.Sum(nil)
}

func (r *Redactor) alias(kind, name string) string {
	return kind + "-" + hex.EncodeToString(r.hash(kind, []byte(strings.ToLower(name)))[:4])
}

var (
	digit      = lazy.Regexp(`\d`)
	numbered   = lazy.Regexp(`^[a-z]{3}.*\d`)
	deviceLike = lazy.Regexp(`^(eth|en[osp]|mlx|bond|rxe|siw|rdma|nvme|port)`)
	hostLike   = lazy.Regexp(`^[a-z][a-z0-9.-]*$`)
)

// AddHosts names hosts, each perhaps with its domain or with a user before it.
func (r *Redactor) AddHosts(names ...string) {
	for _, name := range names {
		name = strings.ToLower(name[strings.LastIndex(name, "@")+1:])
		if !hostLike().MatchString(name) {
			continue
		}
		host, domain, _ := strings.Cut(name, ".")
		r.hosts[host], r.domains[domain] = true, domain != ""
		if numbered().MatchString(host) && !deviceLike().MatchString(host) {
			r.stems[digit().ReplaceAllString(host, "0")] = true
		}
	}
}

// AddPhrase names something whose name may hold any character, such as a switch. The kind starts its alias.
func (r *Redactor) AddPhrase(kind, name string) {
	if name == "" {
		return
	}
	r.phrases, r.replacer = append(r.phrases, name, r.alias(kind, name)), nil
}

var (
	word = lazy.Regexp(`[A-Za-z0-9]+([.-][A-Za-z0-9]+)*`)
	// A server's name shows in a URL or a mount even if nobody has named it.
	server = lazy.Regexp(`(://|(?m)^)([A-Za-z][\w.-]*)(:/[^/]|/|:\d)`)
	user   = lazy.Regexp(`(/home/)([\w.-]+)|()\b([a-z_][\w.-]*)@(?:host-|\d)`)
)

// Text replaces all that it knows in a text.
func (r *Redactor) Text(text string) string { return r.Addresses(r.Names(text)) }

// Names replaces the names of hosts, switches and users.
func (r *Redactor) Names(text string) string {
	if r.replacer == nil {
		pairs := slices.Collect(slices.Chunk(r.phrases, 2))
		slices.SortStableFunc(pairs, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
		r.replacer = strings.NewReplacer(slices.Concat(pairs...)...)
	}
	text = word().ReplaceAllStringFunc(r.replacer.Replace(text), r.word)
	return user().ReplaceAllStringFunc(text, func(found string) string {
		parts := user().FindStringSubmatch(found)
		name := parts[2] + parts[4]
		return strings.Replace(found, name, r.alias("user", name), 1)
	})
}

// word also finds a host within a longer word, such as a unit's name.
func (r *Redactor) word(whole string) string {
	const mostParts = 12
	ends := []int{}
	for i, letter := range whole + "." {
		if letter == '.' || letter == '-' {
			ends = append(ends, i)
		}
	}
	for from, start := 0, 0; from < min(len(ends), mostParts); from, start = from+1, ends[from]+1 {
		for _, end := range slices.Backward(ends[from:min(len(ends), from+mostParts)]) {
			name := strings.ToLower(whole[start:end])
			switch {
			case r.domains[name]:
				return whole[:start] + "example" + r.word(whole[end:])
			case r.hosts[name] && (name == whole[start:end] || digit().MatchString(name)),
				len(r.stems) > 0 && strings.ContainsAny(name, "0123456789") && r.stems[digit().ReplaceAllString(name, "0")]:
				return whole[:start] + r.alias("host", name) + r.word(whole[end:])
			}
		}
	}
	return whole
}

// Value redacts every string in a value that JSON can spell, and leaves the names of its fields.
func Value[T any](r *Redactor, value T) (redacted T, err error) {
	spelt, err := json.Marshal(value)
	if err != nil {
		return redacted, err
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(spelt))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return redacted, err
	}
	if spelt, err = json.Marshal(r.walk(tree)); err != nil {
		return redacted, err
	}
	return redacted, json.Unmarshal(spelt, &redacted)
}

func (r *Redactor) walk(value any) any {
	switch value := value.(type) {
	case string:
		return r.Text(value)
	case []any:
		for i := range value {
			value[i] = r.walk(value[i])
		}
	case map[string]any:
		for name := range value {
			// These hold the program's own words, which a host's name could happen to equal.
			if !slices.Contains([]string{"code", "kind", "role", "severity", "state", "step", "grade", "firmware"}, name) {
				value[name] = r.walk(value[name])
			}
		}
	}
	return value
}
