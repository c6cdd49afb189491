package storage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
)

// share is a folder or a disk that this node serves.
type share struct {
	protocol protocol
	path     string
	// clients is who may attach a disk by NVMe or iSER: nodes, NQNs or IQNs, with spaces between them.
	clients string
}

// answer is the share's entry in storage.serve.
func (s share) answer() string { return strings.TrimSpace(s.String() + " " + s.clients) }

func (s share) String() string { return string(s.protocol) + ":" + s.path }

// name is unique to the share, and safe in the name of a file, a unit and a target.
func (s share) name() string { return "serve-" + string(s.protocol) + "-" + slug(s.path) }

// remote is something of another node's that this one attaches.
type remote struct {
	protocol protocol
	host     string
	// folder and mountpoint are for NFS, and guid, which may be empty, for SRP.
	folder, mountpoint, guid string
}

func (r remote) String() string {
	if r.protocol == nfs {
		return "nfs://" + r.host + r.folder + " " + r.mountpoint
	}
	return strings.TrimSuffix(string(r.protocol)+"://"+r.host+"/"+r.guid, "/")
}

func (r remote) name() string {
	if r.protocol == nfs {
		return "attach-nfs-" + slug(r.mountpoint)
	}
	return "attach-" + string(r.protocol) + "-" + strings.ToLower(r.host)
}

var notAlphanumeric = lazy.Regexp(`[^a-z0-9]+`)

func slug(file string) string {
	base := strings.Trim(notAlphanumeric().ReplaceAllString(strings.ToLower(path.Base(file)), "-"), "-")
	return fmt.Sprintf("%.24s-%.3x", base, sha256.Sum256([]byte(file)))
}

// These characters mean nothing to a shell, systemd, NFS or targetcli, so no file that we write needs quoting.
var (
	plainPath = lazy.Regexp(`^/[\w./+@:-]{0,200}$`)
	plainHost = lazy.Regexp(`^[a-zA-Z0-9][a-zA-Z0-9.-]{0,100}$`)
	plainGUID = lazy.Regexp(`^[0-9a-f]{16}$`)
)

// systemFolders are neither served nor mounted over, and nor is anything in them.
var systemFolders = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/root", "/run", "/sbin", "/sys", "/usr"}

func isWithin(file, folder string) bool { return file == folder || strings.HasPrefix(file, folder+"/") }

func checkPlain(file string) error {
	if !plainPath().MatchString(file) {
		return fmt.Errorf("%q must be a full path, of only letters, digits and the signs . : _ - + @", file)
	}
	return nil
}

// checkPath vets a folder, or with mayBeDevice a disk, on this node.
func checkPath(file string, mayBeDevice bool) error {
	if err := checkPlain(file); err != nil {
		return err
	}
	file = path.Clean(file)
	ofSystem := slices.ContainsFunc(systemFolders, func(folder string) bool { return isWithin(file, folder) })
	if slices.Contains([]string{"/", "/var", "/var/lib"}, file) ||
		ofSystem && !isWithin(file, "/usr/local") && (!mayBeDevice || !strings.HasPrefix(file, "/dev/")) {
		return fmt.Errorf("%s belongs to the system; choose a place such as /srv/share", file)
	}
	return nil
}

func checkHost(name string) error {
	if !plainHost().MatchString(name) {
		return fmt.Errorf("%q is not a host's name or IPv4 address", name)
	}
	return nil
}

func parseShare(answer string) (share, error) {
	kind, file, _ := strings.Cut(answer, ":")
	s := share{protocol: protocol(strings.ToLower(strings.TrimSpace(kind))), path: strings.TrimSpace(file)}
	if words := strings.Fields(file); s.protocol.admitsByName() && len(words) > 1 {
		s.path, s.clients = words[0], strings.Join(words[1:], " ")
		for _, client := range words[1:] {
			if !s.protocol.isInitiator(client) && (checkHost(client) != nil || nvme.isInitiator(client) || iser.isInitiator(client)) {
				return share{}, fmt.Errorf("%q is neither a node nor an %s", client, s.protocol.nameKind())
			}
		}
	}
	if s.protocol.facts().Port == 0 || s.path == "" {
		return share{}, fmt.Errorf("%q must be nfs:FOLDER, or nvme:, iser: or srp: and then a disk or a file", answer)
	}
	err := checkPath(s.path, s.protocol != nfs)
	s.path = path.Clean(s.path)
	return s, err
}

func parseRemote(answer string) (remote, error) {
	malformed := fmt.Errorf("%q must be \"nfs://HOST/FOLDER MOUNTPOINT\", nvme://HOST, iser://HOST or srp://HOST", answer)
	words := append(strings.Fields(answer), "")
	kind, rest, _ := strings.Cut(words[0], "://")
	name, below, _ := strings.Cut(rest, "/")
	r := remote{protocol: protocol(strings.ToLower(kind)), host: name}
	switch {
	case r.protocol == nfs && len(words) == 3:
		r.host, r.folder, r.mountpoint = strings.TrimSuffix(name, ":"), path.Clean("/"+below), path.Clean(words[1])
		if err := cmp.Or(checkPlain(r.folder), checkPath(r.mountpoint, false)); err != nil {
			return remote{}, err
		}
	case r.protocol == srp && len(words) == 2 && plainGUID().MatchString(strings.ToLower(below)):
		r.guid = strings.ToLower(below)
	case !slices.Contains(diskProtocols, r.protocol) || len(words) != 2 || below != "":
		return remote{}, malformed
	}
	return r, checkHost(r.host)
}

// parseAll reads a list of answers, without repeats. Their key has vetted them.
func parseAll[T comparable](answers []string, parse func(string) (T, error)) []T {
	var items []T
	for _, answer := range answers {
		if item, err := parse(answer); err == nil && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}
