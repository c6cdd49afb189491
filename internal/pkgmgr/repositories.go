package pkgmgr

import (
	"regexp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Repository is a row of assets/repositories.toml, which explains it.
type Repository struct {
	Name      string   `toml:"name"`
	About     string   `toml:"about"`
	On        []string `toml:"on"`
	NotOn     []string `toml:"not_on"`
	Only      []string `toml:"only"`
	Holds     []string `toml:"holds"`
	IDs       string   `toml:"ids"`
	Component string   `toml:"component"`
	Packages  []string `toml:"packages"`
	Enable    []string `toml:"enable"`
	Disable   []string `toml:"disable"`
	Cure      string   `toml:"cure"`

	// Edits holds the files that list it as switched off, by path, as they would be with it on.
	Edits map[string]string `toml:"-"`
}

var repositories = assets.Table[struct {
	Rows []Repository `toml:"repository"`
}]("repositories.toml")

// SwitchedOff lists the repositories that are not in use here and hold any of the packages. Each one's Holds is cut down to those.
func SwitchedOff(view *host.View, names []string) []Repository {
	platform, _ := PlatformOf(view) // an unknown one has none
	var off []Repository
	for _, r := range repositories().Rows {
		r.Holds = slices.DeleteFunc(slices.Clone(r.Holds), func(name string) bool { return !slices.Contains(names, name) })
		applies := slices.ContainsFunc(r.On, platform.Is) && !slices.ContainsFunc(r.NotOn, platform.Is) &&
			(r.Only == nil || slices.Contains(r.Only, view.Distribution().ID))
		if !applies || len(r.Holds) == 0 {
			continue
		}
		r.fillIn(view)
		if on := r.readRPMFiles(view) || r.readAptSources(view); !on {
			off = append(off, r)
		}
	}
	return off
}

func (r *Repository) fillIn(view *host.View) {
	version := view.Distribution().Version
	major, _, _ := strings.Cut(version, ".")
	fill := strings.NewReplacer("{version}", version, "{major}", major, "{arch}", RPMArch())
	for _, words := range []*[]string{&r.Packages, &r.Enable, &r.Disable} {
		*words = strings.Fields(fill.Replace(strings.Join(*words, " ")))
	}
	r.Cure, r.Edits = fill.Replace(r.Cure), map[string]string{}
}

// subscriptionFile is written anew by subscription-manager, so an edit to it would not last.
const subscriptionFile = "/etc/yum.repos.d/redhat.repo"

var disabled = lazy.Regexp(`(?im)^enabled[ \t]*=[ \t]*(0|false|no|off)\b`)

// readRPMFiles reports whether a .repo file has the repository on. If not, it notes how to switch it on.
func (r *Repository) readRPMFiles(view *host.View) bool {
	if r.IDs == "" {
		return false
	}
	// A section ends where the next begins. The file is edited as text, so that the change shows as one line.
	section := regexp.MustCompile(`(?m)^\[(` + r.IDs + `)\].*(?:\n(?:[^\[\n].*)?$)*`)
	found := false
	for _, file := range slices.Concat(view.Glob("/etc/yum.repos.d/*.repo"), view.Glob("/etc/zypp/repos.d/*.repo")) {
		content, _ := view.Read(file)
		for _, match := range section.FindAllStringSubmatch(string(content), -1) {
			switch {
			case !disabled().MatchString(match[0]):
				return true
			case found:
			case file == subscriptionFile:
				r.Enable = []string{"subscription-manager", "repos", "--enable", match[1]}
				r.Disable = []string{"subscription-manager", "repos", "--disable", match[1]}
			default:
				r.Edits[file] = strings.Replace(string(content), match[0], disabled().ReplaceAllString(match[0], "enabled=1"), 1)
			}
			found = true
		}
	}
	return false
}

// ubuntuArchive matches the lines of Ubuntu's own archive. Other people's have no component "restricted".
var ubuntuArchive = lazy.Regexp(`(?m)^(?:deb\s|Components:)[^#\n]*\bmain restricted\b`)

// readAptSources is readRPMFiles for apt.
func (r *Repository) readAptSources(view *host.View) bool {
	if r.Component == "" {
		return false
	}
	on := regexp.MustCompile(`(?m)^(deb\s|Components:)[^#\n]*\s` + r.Component + `\b`)
	for _, file := range slices.Concat([]string{"/etc/apt/sources.list"},
		view.Glob("/etc/apt/sources.list.d/*.list"), view.Glob("/etc/apt/sources.list.d/*.sources")) {
		content, _ := view.Read(file)
		if on.Match(content) {
			return true
		}
		if ubuntuArchive().Match(content) {
			r.Edits[file] = ubuntuArchive().ReplaceAllString(string(content), "$0 "+r.Component)
		}
	}
	return false
}
