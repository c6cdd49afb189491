package host

import (
	"archive/tar"
	"bufio"
	"bytes"
	"strings"
	"testing"
)

func TestAnArchiveThatWritesOutsideItsFolderIsRefused(t *testing.T) {
	link := func(kind byte, name, target string) tar.Header {
		return tar.Header{Typeflag: kind, Name: name, Linkname: target}
	}
	for want, headers := range map[string][]tar.Header{
		"":                  {{Name: "a/b"}, link(tar.TypeSymlink, "a/c", "../a/b"), link(tar.TypeLink, "a/d", "a/b")},
		`"a/../../x" leads`: {{Name: "a/../../x"}},
		`"a/../x" leads`:    {{Name: "a/../x"}}, // its first part is stripped when it is unpacked
		`"/etc/x" leads`:    {{Name: "/etc/x"}},
		`"/etc/y" leads`:    {link(tar.TypeLink, "a/y", "/etc/y")},
		"through the link":  {link(tar.TypeSymlink, "a/out", "/etc"), {Name: "a/out/x"}},
		"a device":          {{Typeflag: tar.TypeChar, Name: "a/null"}},
		"damaged":           nil,
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, header := range headers {
			if err := writer.WriteHeader(&header); err != nil {
				t.Fatal(err)
			}
		}
		_, err := listTar(bufio.NewReader(&archive))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
