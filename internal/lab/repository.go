package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// basicPackages are what the wizard may install on a guest.
var basicPackages = []string{"rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "infiniband-diags", "perftest", "qperf",
	"opensm"}

// WorkloadPackages are what the Storage and Jobs steps may install.
var WorkloadPackages = []string{"nfs-kernel-server", "nvme-cli", "open-iscsi", "targetcli-fb",
	"openmpi-bin", "libopenmpi-dev", "gcc", "libc6-dev"}

// buildRepository makes a disk that holds an apt repository of the named packages and all that a bare guest
// lacks to install them. The guests are offline, and their real apt installs from it. It needs no root.
func buildRepository(ctx context.Context, image string, extra []string, progress Progress) (string, error) {
	packages := slices.Concat(basicPackages, extra)
	if slices.Contains(packages, "linux-headers-amd64") {
		packages = append(packages, ownHeaders(image)...)
	}
	repository := filepath.Join(image, "repository-"+fingerprint(strings.Join(packages, " "))+".raw")
	if _, err := os.Stat(repository); err == nil {
		return repository, nil
	}
	draft, err := os.MkdirTemp(image, "draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	debs, disk := filepath.Join(draft, "debs"), filepath.Join(draft, "disk")
	config, err := privateApt(filepath.Join(image, "apt"), debs)
	if err != nil {
		return "", err
	}
	commands := [][]string{
		{"apt-get", "update", "--error-on=any"},
		append([]string{"apt-get", "install", "--yes", "--reinstall", "--download-only", "--no-install-recommends"}, packages...),
		{"sh", "-c", "apt-ftparchive packages . >Packages && apt-ftparchive release . >../Release && mv ../Release ."},
		{"mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", debs, disk, "4G"},
	}
	for i, args := range commands {
		report := func(line string) {
			progress("Fetching the packages that the machines can install", float64(i)/float64(len(commands)), line)
		}
		report("")
		if _, err := run(ctx, host.Command{Args: args, Dir: debs, Env: []string{"APT_CONFIG=" + config}}, nil, report); err != nil {
			return "", fmt.Errorf("fetch packages for the machines: %w", err)
		}
	}
	return repository, os.Rename(disk, repository)
}

var installedKernel = lazy.Regexp(`(?m)^Package: linux-image-(\d\S+)$`)

// ownHeaders asks for the headers of an image's kernel, since the mirror may have moved on since the image was cached.
// A pattern that matches nothing is no error to apt.
func ownHeaders(image string) (patterns []string) {
	status, _ := os.ReadFile(filepath.Join(image, "apt", "status")) // apt itself reports one that is missing
	for _, match := range installedKernel().FindAllStringSubmatch(string(status), -1) {
		patterns = append(patterns, "?exact-name(linux-headers-"+match[1]+")")
	}
	return patterns
}

// privateApt writes a configuration under which apt sees a bare guest's state, and none of this computer's.
func privateApt(root, downloads string) (string, error) {
	for _, dir := range []string{"etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(filepath.Join(downloads, "partial"), 0o755); err != nil {
		return "", err
	}
	config := filepath.Join(downloads, "..", "apt.conf")
	return config, os.WriteFile(config, fmt.Appendf(nil, `Dir "%s"; Dir::State::status "%[1]s/status"; Dir::Cache::archives "%s";
APT::Architectures { "amd64"; }; APT::Sandbox::User "root"; Acquire::Languages "none"; Acquire::Retries "3";
`, root, downloads), 0o600)
}
