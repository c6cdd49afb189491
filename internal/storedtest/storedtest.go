// Package storedtest gives tests the files that each release has stored, which every later release must open.
//
// Each folder under releases is named after a release's commit. Its files come from a run of that release in a lab
// guest: "apply --yes" with Soft-RoCE, an address and an MTU, and then "snapshot".
package storedtest

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

//go:embed releases
var kept embed.FS

// Each runs a test on the files of every release. RDMA_SETUP_STORED may name one more folder of such folders.
func Each(t *testing.T, test func(t *testing.T, read func(name string) []byte)) {
	own, _ := fs.Sub(kept, "releases")
	sources := []fs.FS{own}
	if dir := os.Getenv("RDMA_SETUP_STORED"); dir != "" {
		sources = append(sources, os.DirFS(dir))
	}
	for _, source := range sources {
		releases, err := fs.ReadDir(source, ".")
		if err != nil || len(releases) == 0 {
			t.Fatal("no stored files:", err)
		}
		for _, release := range releases {
			t.Run(release.Name(), func(t *testing.T) {
				test(t, func(name string) []byte {
					data, err := fs.ReadFile(source, filepath.Join(release.Name(), name))
					if err != nil {
						t.Fatal(err)
					}
					return data
				})
			})
		}
	}
}
