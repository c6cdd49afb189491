package lab

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"rdma-setup/internal/host"
)

//go:embed image.sh
var imageScript string

// kernelOptions give up hardening, which an offline guest can do without and which is slow to emulate.
const kernelOptions = "console=ttyS0 quiet mitigations=off norandmaps init_on_alloc=0 tsc=reliable"

// imageLines is about how many packages a build fetches, unpacks and sets up, counted together.
const imageLines = 520

func cacheDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the practice machines: %w", err)
	}
	return filepath.Join(base, "rdma-setup"), nil
}

// imageDir is named after the recipe, so that a changed recipe builds a new image.
func imageDir(cache string, profile Profile) string {
	return filepath.Join(cache, "image-"+fingerprint(profile.ingredients()))
}

func fingerprint(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:12] }

// buildImage makes the disk that a profile's guests start from, unless it is cached.
func buildImage(ctx context.Context, cache string, profile Profile, progress Progress) error {
	if _, err := os.Stat(imageDir(cache, profile)); err == nil {
		return nil
	}
	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := makeKeys(ctx, cache, profile, draft); err != nil {
		return err
	}
	script := filepath.Join(draft, "image.sh")
	if err := errors.Join(os.WriteFile(script, []byte(imageScript), 0o600),
		os.WriteFile(filepath.Join(draft, "recipe.sh"), []byte(profile.Recipe), 0o600),
		os.CopyFS(filepath.Join(draft, "src"), profile.sources())); err != nil {
		return err
	}
	seen := 0
	owner := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	err = RunAsRoot(ctx, host.Command{Args: []string{"sh", script, draft, owner, kernelOptions}}, func(line string) {
		if strings.HasPrefix(line, "Get:") || strings.HasPrefix(line, "Unpacking ") || strings.HasPrefix(line, "Setting up ") {
			seen++
		}
		progress("Building a Debian disk image (only this once)", min(float64(seen)/imageLines, 0.98), line)
	})
	if err != nil {
		return fmt.Errorf("build the disk image: %w", err)
	}
	return os.Rename(draft, imageDir(cache, profile))
}

// makeKeys gives every profile the ssh keys of the Debian image, so that guests of any two trust each other.
func makeKeys(ctx context.Context, cache string, profile Profile, draft string) error {
	for _, key := range []string{"login", "host"} {
		args := []string{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", filepath.Join(draft, key)}
		if shared := filepath.Join(imageDir(cache, debian), key); profile != debian {
			args = []string{"cp", "-p", shared, shared + ".pub", draft}
		}
		if err := runQuietly(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// Forget deletes a profile's cached disk.
func Forget(profile Profile) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	return os.RemoveAll(imageDir(cache, profile))
}
