package step

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
)

// Answers holds what was chosen, under keys such as "kernel.features". A single value is a list of one.
type Answers map[string][]string

// OptionalKey is the engine's own answer, which lists the optional steps that were chosen.
const OptionalKey = "setup.optional"

// The two answers of a YesNoKey.
const (
	Yes = "yes"
	No  = "no"
)

// Key is one answer that a step takes: a TextKey, a ListKey, a NumberKey or a YesNoKey.
type Key interface {
	Info() KeyInfo
}

// KeyInfo is what every type of key declares.
type KeyInfo struct {
	// Name is the step's name, a dot and a lower-case word, such as "network.mtu".
	Name string
	// About says what the key means. It is shown in the saved answers and in the manual.
	About string
	// Default says for the manual what happens when the key is not given.
	Default string
	// Allowed lists the possible values in lower case, where they are fixed.
	Allowed []string
	// Check vets a value. It does no I/O.
	Check func(value string) error
	// MayBeEmpty lets "" through without the check.
	MayBeEmpty bool
	// PerNode keeps the answer from being passed on to another node.
	PerNode bool
	// AskInRepair has a repair ask the key's question if it has no answer yet. Others take the recommended choice.
	AskInRepair bool
	// Routine means that the recommended answer suits nearly everybody. The wizard then asks only on request,
	// from the step's review, or when the step is named with --only.
	Routine bool
	// Names, for a list, words the thing that an entry asks for, such as "the share /srv/data". Entries with the same words
	// ask for the same thing. The changes that are marked with the key's Serving are taken back once their entry has gone.
	Names func(entry string) string
	// NamesNodes means that a value which has the name or an address of a node is dropped when that node leaves the cluster.
	NamesNodes bool
	// Role tells the engine that the key has a meaning beyond its step.
	Role Role

	valueType ValueType
}

// IsScratch reports whether the key holds an answer only during a run, so that the manual leaves it out.
func (k KeyInfo) IsScratch() bool { return k.Role == Scratch || k.Role == PortsToLookFrom }

// ValueType is the type of a key's value.
type ValueType int

// The types of value.
const (
	TextValue ValueType = iota
	ListValue
	NumberValue
	YesNoValue
)

// Role is a meaning that the engine gives to a key. Only BuiltFiles and Scratch may be on several keys.
type Role int

// The roles.
const (
	NoRole Role = iota
	// PackageFolder names a folder of packages, from which every step installs in place of the repositories.
	PackageFolder
	// BuiltFiles names files that a cluster run copies to the other nodes.
	BuiltFiles
	// NodeAddress and NodeInterface take a node's one address and interface, where there are no cables to go by.
	NodeAddress
	NodeInterface
	// RailLayout says how the addresses are spread over the rails.
	RailLayout
	// PortsToLookFrom takes the interfaces that must be switched on before a cluster's cables can be found. Its step then does no more.
	PortsToLookFrom
	// FoundLinks takes a node's rails with their addresses, as they follow from the cables.
	FoundLinks
	// FoundNeighbours takes the other nodes' addresses that each rail should reach.
	FoundNeighbours
	// PeerName takes the node that "doctor --peer" compared with.
	PeerName
	// ExpectedRails takes the value of "doctor --expect".
	ExpectedRails
	// Scratch holds an answer only while the wizard asks, so the manual leaves it out.
	Scratch
)

// Type is the type of the key's value.
func (k KeyInfo) Type() ValueType { return k.valueType }

// Accept vets one value, and returns it in its proper spelling.
func (k KeyInfo) Accept(value string) (string, error) {
	value = strings.TrimSpace(value)
	if value == "" && k.MayBeEmpty {
		return value, nil
	}
	if k.Allowed != nil {
		lower := strings.ToLower(value)
		if !slices.Contains(k.Allowed, lower) {
			return "", fmt.Errorf("%s cannot be %q; %s", k.Name, value, text.Suggest(lower, k.Allowed))
		}
		return lower, nil
	}
	if err := k.vet(value); err != nil {
		return "", fmt.Errorf("%s: %w", k.Name, err)
	}
	return value, nil
}

// vet checks a value that is not one of a fixed few.
func (k KeyInfo) vet(value string) error {
	if value == "" && k.MayBeEmpty {
		return nil
	}
	// Answers are saved where every user can read them, and shown in logs and reports.
	if link, err := url.Parse(value); err == nil && strings.HasPrefix(link.Scheme, "http") && (link.User != nil || link.RawQuery != "") {
		return errors.New("a URL with a user, a password or a query could leak a secret; download it yourself, and name the file")
	}
	if k.Check != nil {
		if err := k.Check(value); err != nil {
			return err
		}
	}
	if _, err := strconv.Atoi(value); err != nil && k.valueType == NumberValue {
		return fmt.Errorf("%q is not a whole number", value)
	}
	if text.Safe(value) != value || strings.Contains(value, "\n") {
		return fmt.Errorf("%q has a control character", value)
	}
	return nil
}

// TextKey is an answer of one word or line.
type TextKey KeyInfo

// Info implements Key.
func (k TextKey) Info() KeyInfo { return KeyInfo(k) }

// Value is the answer so far, or "".
func (k TextKey) Value(look *Look) string { return First(look.Answers[k.Name]) }

// ListKey is an answer of any number of values.
type ListKey KeyInfo

// Info implements Key.
func (k ListKey) Info() KeyInfo {
	k.valueType = ListValue
	return KeyInfo(k)
}

// Values is the answer so far.
func (k ListKey) Values(look *Look) []string { return look.Answers[k.Name] }

// Part is the thing that one entry asks for. The key must have Names.
func (k ListKey) Part(entry string) Part {
	return Part{Key: k.Name, Value: entry, Title: k.Names(entry)}
}

// Serving marks actions as being for one entry.
func (k ListKey) Serving(entry string, actions []Action) []Action {
	return change.Serving(k.Part(entry), actions)
}

// Index finds the entry that asks for the same thing as another, or returns -1.
func (k KeyInfo) Index(entries []string, entry string) int {
	return slices.IndexFunc(entries, func(other string) bool { return other == entry || k.Names != nil && k.Names(other) == k.Names(entry) })
}

// NumberKey is an answer of a whole number.
type NumberKey KeyInfo

// Info implements Key.
func (k NumberKey) Info() KeyInfo {
	k.valueType = NumberValue
	return KeyInfo(k)
}

// Value is the answer so far, and whether there is one.
func (k NumberKey) Value(look *Look) (number int, given bool) {
	number, err := strconv.Atoi(First(look.Answers[k.Name]))
	return number, err == nil
}

// YesNoKey is an answer of yes or no.
type YesNoKey KeyInfo

// Info implements Key.
func (k YesNoKey) Info() KeyInfo {
	k.valueType, k.Allowed = YesNoValue, []string{Yes, No}
	return KeyInfo(k)
}

// Value reports whether the answer so far is yes.
func (k YesNoKey) Value(look *Look) bool { return First(look.Answers[k.Name]) == Yes }

// First is the single value of an answer, or "".
func First(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
