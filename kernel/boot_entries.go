package kernel

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// bootPartitions are where entry files and unified images can be.
var bootPartitions = []string{"/boot", "/efi", "/boot/efi"}

// bootEntry is a line of a boot menu, as it was written. Its name is never guessed from another's.
type bootEntry struct {
	name    string   // by which the loader is told to start it
	aliases []string // by which others may have told it
	release string
	image   string // the file that it starts, where the entry says so
	// special entries are for recovery or debugging, or move on to each new kernel.
	special bool
}

// bootCounter is what systemd-boot adds to a file's name to count its tries. It is no part of the entry's name.
var bootCounter = lazy.Regexp(`\+\d+(-\d+)?(\.conf|\.efi)$`)

// entryFiles reads the entries of the Boot Loader Specification, newest kernel first.
func entryFiles(view *host.View, releases []string) []bootEntry {
	var entries []bootEntry
	for _, partition := range bootPartitions {
		for _, file := range view.Glob(partition + "/loader/entries/*.conf") {
			keys := map[string]string{}
			for line := range strings.Lines(view.Text(file)) {
				if words := strings.Fields(line); len(words) > 1 {
					keys[words[0]] = strings.Join(words[1:], " ")
				}
			}
			name := bootCounter().ReplaceAllString(path.Base(file), "$2")
			entry := bootEntry{
				name: name, aliases: []string{strings.TrimSuffix(name, ".conf"), keys["title"]},
				release: cmp.Or(releaseIn(keys["linux"], releases), releaseIn(keys["version"], releases), releaseIn(name, releases)),
				special: strings.Contains(name, "~debug") || strings.Contains(name, "rescue"),
			}
			if image := path.Join(partition, keys["linux"]); keys["linux"] != "" && view.Exists(image) {
				entry.image = image
			}
			entries = append(entries, entry)
		}
		for _, file := range view.Glob(partition + "/EFI/Linux/*.efi") {
			name := bootCounter().ReplaceAllString(path.Base(file), "$2")
			entries = append(entries, bootEntry{name: name, release: releaseIn(name, releases), image: file})
		}
	}
	slices.SortStableFunc(entries, func(a, b bootEntry) int { return slices.Compare(numbersIn(b.release), numbersIn(a.release)) })
	return entries
}

// releaseIn finds the kernel that a path or a name speaks of. One release can be the start of another, so the longest wins.
func releaseIn(name string, releases []string) string {
	found := ""
	for _, release := range releases {
		_, after, contains := strings.Cut(name, release)
		continues := after != "" && (after[0] == '+' || '0' <= after[0] && after[0] <= '9')
		if contains && !continues && len(release) > len(found) {
			found = release
		}
	}
	return found
}

var (
	menuItem   = lazy.Regexp(`^(\s*)(submenu|menuentry) +(?:'([^']*)'|"([^"]*)")`)
	menuItemID = lazy.Regexp(`(?:\$menuentry_id_option|--id)[ =]'([^']+)'`)
	kernelLine = lazy.Regexp(`^\s*linux(?:16|efi)?\s+(\S+)`)
)

// menuEntries reads the entries of a generated GRUB menu, in their order.
func menuEntries(menu string, releases []string) []bootEntry {
	type place struct{ id, title, position string }
	var entries []bootEntry
	var submenu place
	outer, inner := -1, -1
	for line := range strings.Lines(menu) {
		if kernel := kernelLine().FindStringSubmatch(line); kernel != nil && len(entries) > 0 {
			entries[len(entries)-1].release = releaseIn(kernel[1], releases)
		}
		match := menuItem().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		title := match[3] + match[4]
		id := title
		if found := menuItemID().FindStringSubmatch(line); found != nil {
			id = found[1]
		}
		position := &inner
		if match[1] == "" {
			submenu, position, inner = place{}, &outer, -1
		}
		*position++
		here := place{submenu.id + id, submenu.title + title, submenu.position + strconv.Itoa(*position)}
		if match[2] == "submenu" {
			submenu = place{here.id + ">", here.title + ">", here.position + ">"}
			continue
		}
		// RHEL 7 copies an entry for each new kernel, with its ID.
		name := here.id
		for i := range entries {
			if slices.Contains(entries[i].aliases, here.id) {
				name, entries[i].name = here.title, entries[i].aliases[1]
			}
		}
		entries = append(entries, bootEntry{
			name: name, aliases: []string{here.id, here.title, here.position}, release: releaseIn(id, releases),
			special: strings.HasPrefix(id, "gnulinux-simple-") || strings.Contains(id, "-recovery-") || strings.Contains(title, "with debugging"),
		})
	}
	return entries
}
