package workshop

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Source is where source code comes from: a folder, a tarball, a tarball's URL, or a git URL with an optional
// "#REF". A tarball may end in "#sha256=HEX", and its URL must.
type Source string

var (
	remote   = lazy.Regexp(`^((https?|git|ssh|file)://|\w[\w.-]*@[\w.-]+:)[^\s#]+(#\w[\w./+=-]*)?$`)
	tarball  = lazy.Regexp(`\.(tar(\.\w+)?|tgz|tbz2?|txz)$`)
	checksum = lazy.Regexp(`#sha256=([0-9a-fA-F]{64})$`)
)

// CheckSource vets how a source is spelt, without looking for it.
func CheckSource(source string) error {
	s := Source(source)
	switch {
	case source == "":
		return errors.New("give the full path of a folder or tarball, or a URL")
	case !path.IsAbs(source) && !remote().MatchString(source):
		return fmt.Errorf("%q is neither the full path of a folder or tarball, nor a URL", source)
	case s.Checksum() == "" && (strings.Contains(source, "#sha256") || s.isDownload()):
		return fmt.Errorf("%q needs its checksum: end it with #sha256= and 64 hex digits", source)
	case s.isDownload() && !strings.HasPrefix(source, "http"):
		return fmt.Errorf("%q is not an http or https URL", source)
	}
	return nil
}

// Place is the source without its checksum.
func (s Source) Place() string { return checksum().ReplaceAllString(string(s), "") }

// Checksum is the SHA-256 that the source must have, or "".
func (s Source) Checksum() string {
	return strings.TrimPrefix(checksum().FindString(string(s)), "#sha256=")
}

// IsRemote reports whether the source must be cloned or downloaded.
func (s Source) IsRemote() bool { return remote().MatchString(string(s)) }

// IsTarball reports whether the source must be unpacked.
func (s Source) IsTarball() bool { return tarball().MatchString(s.Place()) }

// IsGit reports whether the source must be cloned.
func (s Source) IsGit() bool { return s.IsRemote() && !s.IsTarball() }

func (s Source) isDownload() bool { return s.IsRemote() && s.IsTarball() }

// Find makes sure that a source on this machine is there.
func (s Source) Find(view *host.View) error {
	if s.IsRemote() {
		return nil
	}
	info, err := view.Stat(s.Place())
	switch {
	case err != nil:
		return fmt.Errorf("there is no source at %s", s.Place())
	case info.IsDir() == s.IsTarball():
		return fmt.Errorf("%s is neither a folder of source nor a tarball", s.Place())
	}
	return nil
}

// Stamp changes when the source does, so that a build never continues from older code.
func (s Source) Stamp(view *host.View) string {
	if s.IsRemote() {
		return string(s)
	}
	name := view.Resolve(s.Place())
	stamp := name
	// Of a folder only the top is looked at, which is where a new version shows.
	for _, file := range append(view.Glob(name+"/*"), name) {
		if info, err := view.Stat(file); err == nil {
			stamp += fmt.Sprint(" ", info.Size(), info.ModTime().Unix())
		}
	}
	return stamp
}

// vet checks a tarball before it is unpacked. A kernel's is too large to read twice, and tar's own refusal of
// "..", of absolute names and of writing through a link has to do.
func (s Source) vet(view *host.View) error {
	const tooLargeToList = 100 << 20
	if sum := s.Checksum(); sum != "" {
		if err := view.CheckSum(s.Place(), sum); err != nil {
			return err
		}
	}
	if info, err := view.Stat(s.Place()); err != nil || info.Size() > tooLargeToList {
		return err
	}
	_, err := view.ListArchive(s.Place())
	return err
}

// clone gives the commands that fetch one commit. Unlike "git clone --branch", they also take a commit's ID.
func (s Source) clone(dir string) [][]string {
	url, ref, _ := strings.Cut(string(s), "#")
	if ref == "" {
		ref = "HEAD"
	}
	return [][]string{
		{"git", "init", "--quiet", dir},
		{"git", "-C", dir, "fetch", "--depth=1", "--", url, ref},
		{"git", "-C", dir, "checkout", "--quiet", "FETCH_HEAD"},
	}
}

// CopyTo gives the command that copies a folder's or tarball's content into dir, or only the given parts of it.
func (s Source) CopyTo(dir string, parts ...string) host.Command {
	if s.IsTarball() {
		args := []string{"tar", "--extract", "--file=" + s.Place(), "--directory=" + dir, "--strip-components=1", "--no-same-owner"}
		if len(parts) > 0 {
			args = append(args, "--wildcards", "--no-wildcards-match-slash")
		}
		for _, part := range parts {
			args = append(args, "*/"+part)
		}
		return host.Command{Args: args, Env: []string{"XZ_DEFAULTS=--threads=0"}}
	}
	args := []string{"cp", "--recursive", "--preserve=timestamps", "--reflink=auto", "--target-directory=" + dir}
	if len(parts) == 0 {
		return host.Command{Args: append(args, string(s)+"/.")}
	}
	return host.Command{Args: append(append(args, "--parents"), parts...), Dir: string(s)}
}
