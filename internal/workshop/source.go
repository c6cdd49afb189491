package workshop

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"rdma-setup/internal/host"
)

// Source is where source code comes from: a folder, a tarball, or a git URL with an optional "#REF".
type Source string

var (
	gitURL = regexp.MustCompile(`^((https?|git|ssh|file)://|\w[\w.-]*@[\w.-]+:)[^\s#]+(#\w[\w./+-]*)?$`)
	// Tarballs may be packed in any way that tar recognises.
	tarball = regexp.MustCompile(`\.(tar(\.\w+)?|tgz|tbz2?|txz)$`)
)

// CheckSource vets how a source is spelt, without looking for it.
func CheckSource(source string) error {
	if !path.IsAbs(source) && !gitURL.MatchString(source) {
		return fmt.Errorf("%q is neither the full path of a folder or tarball, nor a git URL", source)
	}
	return nil
}

// IsGit reports whether the source must be cloned.
func (s Source) IsGit() bool { return gitURL.MatchString(string(s)) }

// IsTarball reports whether the source must be unpacked.
func (s Source) IsTarball() bool { return tarball.MatchString(string(s)) && !s.IsGit() }

// Find makes sure that a source on this machine is there.
func (s Source) Find(view *host.View) error {
	if s.IsGit() {
		return nil
	}
	info, err := view.Stat(string(s))
	switch {
	case err != nil:
		return fmt.Errorf("there is no source at %s", s)
	case info.IsDir() == s.IsTarball():
		return fmt.Errorf("%s is neither a folder of source nor a tarball", s)
	}
	return nil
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
		args := []string{"tar", "--extract", "--file=" + string(s), "--directory=" + dir, "--strip-components=1", "--no-same-owner"}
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
