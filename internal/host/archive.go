package host

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"
)

// ListArchive names a tarball's members, and refuses one that would write outside the folder that it is unpacked in.
func (v *View) ListArchive(name string) ([]string, error) {
	file, err := v.files.Open(v.locate(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	members, err := listTar(bufio.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("will not unpack %s: %w", name, err)
	}
	return members, nil
}

func decompress(packed *bufio.Reader) (io.Reader, error) {
	magic, _ := packed.Peek(6)
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(packed)
	case bytes.HasPrefix(magic, []byte("BZh")):
		return bzip2.NewReader(packed), nil
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ")):
		return xz.NewReader(packed)
	}
	return packed, nil
}

func listTar(packed *bufio.Reader) (members []string, err error) {
	stream, err := decompress(packed)
	links := map[string]bool{}
	for archive := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		header, err = archive.Next()
		if err != nil || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if problem := checkMember(header, links); problem != nil {
			return nil, problem
		}
		members = append(members, path.Clean(header.Name))
	}
	if !errors.Is(err, io.EOF) || len(members) == 0 {
		return nil, fmt.Errorf("it is damaged, or no tarball packed with gzip, bzip2 or xz (%w)", err)
	}
	return members, nil
}

func checkMember(header *tar.Header, links map[string]bool) error {
	names := []string{header.Name}
	switch header.Typeflag {
	case tar.TypeLink:
		names = append(names, header.Linkname)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return fmt.Errorf("its member %q is a device or a pipe", header.Name)
	}
	for _, name := range names {
		if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), "..") {
			return fmt.Errorf("its member %q leads outside its folder", name)
		}
		for part := path.Clean(name); part != "."; part = path.Dir(part) {
			if links[part] {
				return fmt.Errorf("its member %q would be written through the link %q", name, part)
			}
		}
	}
	if header.Typeflag == tar.TypeSymlink {
		links[path.Clean(header.Name)] = true
	}
	return nil
}
