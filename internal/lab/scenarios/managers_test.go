//go:build lab

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

// scratchRoot runs the real package managers, and keeps them to one folder. Paths in their arguments
// are as the scratch machine would spell them.
type scratchRoot string

func (root scratchRoot) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	dir := string(root)
	confine := map[string][]string{
		"dnf":    {"--installroot=" + dir, "--releasever=9"},
		"rpm":    {"--root=" + dir},
		"zypper": {"--root", dir},
		"pacman": {"--root", dir, "--dbpath", dir + "/var/lib/pacman", "--cachedir", dir + "/var/cache", "--logfile", dir + "/log",
			"--config", dir + "/etc/pacman.conf"},
		"rm": {},
	}
	args := slices.Clone(command.Args)
	at := 0
	if args[0] == "timeout" {
		at = 2
	}
	options, known := confine[args[at]]
	if !known {
		return fmt.Errorf("%s cannot be kept to a scratch root", args[at])
	}
	for i := range args {
		args[i] = strings.Replace(args[i], pkgmgr.OfflineDir, dir+pkgmgr.OfflineDir, 1)
	}
	command.Args = slices.Insert(args, at+1, options...)
	return host.Local().Run(ctx, command, onLine)
}

// makePackages builds "tool", which needs "library", and "base" and the names in $2, as RPMs and as pacman packages.
const makePackages = `mkdir -p "$1/rpms" "$1/pkgs" "$1/work"; cd "$1/work"
for name in base library tool $2; do
	needs=; [ $name != tool ] || needs=library
	printf 'Name: %s\nVersion: 1\nRelease: 1\nSummary: x\nLicense: MIT\nBuildArch: noarch\n%s\n%%description\n%%install\ninstall -D /dev/null %%{buildroot}/usr/share/%s\n%%files\n/usr/share/%s\n' \
		$name "${needs:+Requires: $needs}" $name $name >$name.spec
	rpmbuild --quiet --define "_topdir $PWD" --define "_rpmdir $1/rpms" -bb $name.spec
	install -D /dev/null $name/usr/share/$name
	printf 'pkgname = %s\npkgver = 1-1\narch = any\nsize = 0\n%s\n' $name "${needs:+depend = $needs}" >$name/.PKGINFO
	tar -C $name --zstd -cf "$1/pkgs/$name-1-1-any.pkg.tar.zst" .PKGINFO usr
done
cp -r "$1/rpms" "$1/indexed"; createrepo_c --quiet "$1/indexed"
cp -r "$1/pkgs" "$1/synced"; repo-add --quiet "$1/synced/local-test.db.tar.gz" "$1"/synced/*.zst`

func shell(t *testing.T, script string, args ...string) {
	t.Helper()
	if output, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestRealPackageManagers(t *testing.T) {
	packages := t.TempDir()
	shell(t, makePackages, packages)
	const (
		repoFile   = `mkdir -p $1/etc/%[1]s; printf '[test]\nname=test\nbaseurl=file://%%s\ngpgcheck=0\n' $2/%[2]s >$1/etc/%[1]s/test.repo; `
		rpmBase    = `rpm --root $1 -i $2/rpms/noarch/base-*.rpm`
		pacmanBase = `printf '[options]\nSigLevel = Never\n[local-test]\nServer = file://%%s\n' $2/%s >$1/etc/pacman.conf; mkdir -p $1/var/lib/pacman $1/var/cache
			pacman() { command pacman --root $1 --dbpath $1/var/lib/pacman --logfile $1/log --config $1/etc/pacman.conf --noconfirm $2 $3; }
			pacman $1 -U $2/pkgs/base-*; pacman $1 -Sy || true`
	)
	for _, c := range []struct{ name, id, prepare, offline, failure string }{
		{"dnf", "fedora", fmt.Sprintf(repoFile, "yum.repos.d", "indexed") + rpmBase, "", ""},
		{"dnf from an ISO", "fedora", rpmBase, "indexed", ""},
		{"dnf from a folder", "fedora", rpmBase, "rpms", ""},
		{"dnf unreachable", "fedora", fmt.Sprintf(repoFile, "yum.repos.d", "gone") + rpmBase, "", "do not answer"},
		{"zypper", "sles", fmt.Sprintf(repoFile, "zypp/repos.d", "indexed") + rpmBase, "", ""},
		{"zypper from an ISO", "sles", rpmBase, "indexed", ""},
		{"zypper from a folder", "sles", rpmBase, "rpms", ""},
		{"zypper unreachable", "sles", fmt.Sprintf(repoFile, "zypp/repos.d", "gone") + rpmBase, "", "do not answer"},
		{"pacman", "arch", fmt.Sprintf(pacmanBase, "synced"), "", ""},
		{"pacman from a folder", "arch", fmt.Sprintf(pacmanBase, "gone"), "pkgs", ""},
		{"pacman unreachable", "arch", fmt.Sprintf(pacmanBase, "gone"), "", "do not answer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := t.TempDir()
			// The packages are at the same path inside the root as outside it.
			shell(t, `mkdir -p $1/etc $1$2; cp -r $2/. $1$2; echo ID=`+c.id+` >$1/etc/os-release; `+c.prepare, root, packages)
			var supply change.Supply
			if c.offline != "" {
				supply.Offline = packages + "/" + c.offline
			}
			err := installAndUndo(t, host.Compose(root, scratchRoot(root)), supply)
			if (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Fatal(err)
			}
		})
	}
}

// signPackages makes two folders of signed RPMs. In "forged", the index leads to unsigned files of other names.
const signPackages = `cd "$1"; export GNUPGHOME=$1/keys; mkdir -m 700 keys forged; trap 'gpgconf --kill gpg-agent' EXIT
gpg -q --batch --passphrase '' --quick-generate-key test@example.org rsa2048 sign; gpg --armor --export >key.asc
for file in rpms/noarch/*.rpm; do cp $file forged/other-${file##*/}; done; createrepo_c --quiet forged
cp -r rpms/noarch signed; rpmsign --define '_gpg_name test@example.org' --define '__gpg /usr/bin/gpg' --addsign signed/*.rpm
cp signed/*.rpm forged; createrepo_c --quiet signed`

func TestRealPackageManagersCheckSignatures(t *testing.T) {
	packages := t.TempDir()
	shell(t, makePackages, packages)
	shell(t, signPackages, packages)
	for _, id := range []string{"fedora", "sles"} {
		for _, folder := range []string{"signed", "forged"} {
			t.Run(id+" "+folder, func(t *testing.T) {
				root := t.TempDir()
				shell(t, `mkdir -p $1/etc $1$2; cp -r $2/. $1$2; echo ID=$3 >$1/etc/os-release
					rpm --root $1 -i $2/rpms/noarch/base-*.rpm; rpm --root $1 --import $2/key.asc`, root, packages, id)
				machine := host.Compose(root, scratchRoot(root))
				executor, err := change.Open(machine)
				if err != nil {
					t.Fatal(err)
				}
				defer executor.Close()
				log := func(update change.Update) { _, _ = fmt.Fprintln(t.Output(), update.Line) }
				supply := change.Supply{Offline: packages + "/" + folder}
				actions, err := supply.Ensure(t.Context(), machine.View, []string{"tool"})
				if err != nil || executor.Apply(t.Context(), actions[:len(actions)-1], log) != nil {
					t.Fatal("the folder cannot be read: ", err)
				}
				supply.Refresh = executor.Refresh
				actions, err = supply.Ensure(t.Context(), machine.View, []string{"tool"})
				if err != nil || actions[0].Carries(change.RiskUnsignedPackages) {
					t.Fatal(actions, err)
				}
				err = executor.Apply(t.Context(), actions, log)
				if isInstalled := machine.Exists("/usr/share/tool"); isInstalled != (folder == "signed") || isInstalled != (err == nil) {
					t.Errorf("installed: %v, %v", isInstalled, err)
				}
			})
		}
	}
}

func installAndUndo(t *testing.T, machine *host.Machine, supply change.Supply) error {
	ctx, log := t.Context(), func(update change.Update) { _, _ = fmt.Fprintln(t.Output(), update.Line) }
	executor, err := change.Open(machine)
	if err != nil {
		return err
	}
	defer executor.Close()
	plan := func() ([]change.Action, error) { return supply.Ensure(ctx, machine.View, []string{"base", "tool"}) }
	actions, err := plan()
	if err == nil && len(actions) > 1 {
		if err := executor.Apply(ctx, actions[:len(actions)-1], log); err != nil {
			return err
		}
		supply.Refresh = executor.Refresh
		actions, err = plan()
	}
	if err != nil {
		return err
	}
	available := supply.Available(ctx, machine.View, []string{"tool", "unknown"})
	if len(available) == 0 || available["tool"] != "1-1" || available["unknown"] != "" {
		t.Errorf("available: %v", available)
	}
	if supply.Offline == "" {
		_, err := supply.Ensure(ctx, machine.View, []string{"tool", "unknown"})
		if lacking, ok := errors.AsType[*pkgmgr.NotOfferedError](err); !ok || !slices.Equal(lacking.Names, []string{"unknown"}) {
			t.Errorf("of a package that is not offered: %v", err)
		}
	}
	if actions[0].Carries(change.RiskUnsignedPackages) != (supply.Offline != "") {
		t.Errorf("the risks of these unsigned packages are %v", actions[0].Risks)
	}
	details := strings.Join(actions[0].Details, " ")
	if !strings.Contains(details, "Also adds: library. Removes and upgrades nothing.") {
		t.Errorf("the preview says: %s", details)
	}
	if err := executor.Apply(ctx, actions, log); err != nil {
		return err
	}
	again, err := plan()
	if len(again) > 0 || !slices.Equal(machine.List("/usr/share"), []string{"base", "library", "tool"}) {
		t.Errorf("after the install: %v, %v, %v", again, err, machine.List("/usr/share"))
	}
	_, err = executor.Undo(ctx, change.UndoOptions{}, log)
	if !slices.Equal(machine.List("/usr/share"), []string{"base"}) {
		t.Errorf("after undo: %v", machine.List("/usr/share"))
	}
	return err
}

// stockEL has dwarves in a repository that is switched off, and dkms in one that the package epel-release adds.
const stockEL = `root=$1; cd "$2"; mkdir -p base crb epel $root/etc/yum.repos.d
repository() { printf '[%s]\nname=%s\nbaseurl=file://%s\ngpgcheck=0\nenabled=%s\n' $1 $1 $PWD/$1 $2; }
repository epel 1 >epel.repo; { repository base 1; repository crb 0; } >$root/etc/yum.repos.d/stock.repo
printf 'Name: epel-release\nVersion: 9\nRelease: 1\nSummary: x\nLicense: MIT\nBuildArch: noarch\n%%description\n%%install
install -D -m 644 %s %%{buildroot}/etc/yum.repos.d/epel.repo\n%%files\n/etc/yum.repos.d/epel.repo\n' $PWD/epel.repo >epel.spec
rpmbuild --quiet --define "_topdir $PWD/work" --define "_rpmdir $PWD/base" -bb epel.spec
cp rpms/noarch/dwarves-* crb; cp rpms/noarch/dkms-* epel
for name in base crb epel; do createrepo_c --quiet $name; done
printf 'ID=rocky\nID_LIKE=rhel\nVERSION_ID=9.4\n' >$root/etc/os-release; rpm --root $root -i rpms/noarch/base-*.rpm`

func TestRealPackageManagersSwitchOnRepositories(t *testing.T) {
	root, packages, ctx := t.TempDir(), t.TempDir(), t.Context()
	shell(t, makePackages, packages, "dkms dwarves")
	shell(t, stockEL, root, packages)
	machine, log := host.Compose(root, scratchRoot(root)), func(update change.Update) { _, _ = fmt.Fprintln(t.Output(), update.Line) }
	stock := machine.Text("/etc/yum.repos.d/stock.repo")
	executor, err := change.Open(machine)
	if err != nil {
		t.Fatal(err)
	}
	defer executor.Close()
	for range 3 {
		actions, err := change.Supply{Refresh: executor.Refresh}.Ensure(ctx, machine.View, []string{"dkms", "dwarves"})
		if err = errors.Join(err, executor.Apply(ctx, change.UpToReplan(actions), log)); err != nil {
			t.Fatal(err)
		}
	}
	risky := slices.DeleteFunc(executor.Made(), func(a change.Action) bool { return !a.Carries(change.RiskEnableRepository) })
	if len(risky) != 2 || !slices.Equal(machine.List("/usr/share"), []string{"base", "dkms", "dwarves"}) {
		t.Errorf("%v, after %+v", machine.List("/usr/share"), risky)
	}
	result, err := executor.Undo(ctx, change.UndoOptions{}, log)
	if errors.Join(err, result.Err()) != nil || machine.Exists("/etc/yum.repos.d/epel.repo") || machine.Text("/etc/yum.repos.d/stock.repo") != stock {
		t.Error(err, result, machine.List("/etc/yum.repos.d"))
	}
}
