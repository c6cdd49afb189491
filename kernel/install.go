package kernel

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Image is a built kernel that can be installed.
type Image struct {
	Format  Format
	Release string
	Path    string // a package, or a build's tree
}

var (
	releaseName = lazy.Regexp(`^\d[\w.+~-]*$`)
	packedImage = lazy.Regexp(`(?m)(?:^linux-image-|/vmlinuz-|/lib/modules/)(\d[\w.+~-]*)$`)
)

// CheckImagePath vets how a kernel package is named, without looking for it.
func CheckImagePath(name string) error {
	if !path.IsAbs(name) || path.Ext(name) != ".deb" && path.Ext(name) != ".rpm" {
		return fmt.Errorf("%q is not the full path of a .deb or .rpm file", name)
	}
	return nil
}

// OpenImage reads which kernel a package holds.
func OpenImage(ctx context.Context, view *host.View, name string) (Image, error) {
	image := Image{Format: Format(strings.TrimPrefix(path.Ext(name), ".")), Path: name}
	query := []string{"dpkg-deb", "--field", name, "Package"}
	if image.Format == RPM {
		query = []string{"rpm", "--query", "--list", "--package", name}
	}
	output, err := view.Query(ctx, query...)
	if err != nil {
		return image, fmt.Errorf("cannot read the kernel package %s: %w", name, err)
	}
	match := packedImage().FindStringSubmatch(output)
	if match == nil || strings.HasSuffix(match[1], "-dbg") {
		return image, fmt.Errorf("%s holds no kernel", name)
	}
	image.Release = match[1]
	return image, nil
}

// Installed reports whether a kernel of this release is on the machine.
func Installed(view *host.View, release string) bool { return imageOf(view, release) != "" }

// PlanInstall plans the image's install beside the running kernel, which stays the default.
// A release that is already installed is never written over.
func (i Image) PlanInstall(ctx context.Context, view *host.View, supply change.Supply) ([]change.Action, error) {
	if Installed(view, i.Release) {
		return nil, nil
	}
	var actions []change.Action
	var err error
	secureBoot := ReadLockdown(view).SecureBoot
	if secureBoot {
		if actions, err = supply.Ensure(ctx, view, packagingOf(view, i.Release).Signing); err != nil {
			return nil, err
		}
	}
	loader := FindBootLoader(view)
	install := []change.Action{i.installTree(view, loader)}
	if i.Format != Tree {
		if install, err = change.InstallFile(ctx, view, i.Path); err != nil {
			return nil, err
		}
	}
	install[0].Summary, install[0].NotWhileRunning = "Install kernel "+i.Release+" beside the running one", i.Release
	install[0].Risks = append(slices.DeleteFunc(install[0].Risks, func(r change.Risk) bool {
		return r.Name == change.RiskNewKernel
	}), loader.Risk())
	actions = slices.Concat(actions, loader.PlanKeep(view, view.KernelRelease()), install)
	if loader.usesEntryFiles || loader.promotesNewKernels(view) {
		actions = append(actions, loader.PlanDefault(view, view.KernelRelease()))
	}
	if secureBoot {
		actions = append(actions, planSignImage(view, i.Release)...)
	}
	return actions, nil
}

func (i Image) installTree(view *host.View, loader BootLoader) change.Action {
	image := "/boot/vmlinuz-" + i.Release
	install := change.Run("", "make", "-C", i.Path, "LOCALVERSION=", "INSTALL_MOD_STRIP=1", "modules_install")
	if view.HasProgram("installkernel") {
		install = install.AndThen("make", "-C", i.Path, "LOCALVERSION=", "install")
	}
	// Some installkernel scripts leave the image under another name. With none, "make install" would overwrite /boot/vmlinuz.
	built := slices.Concat(view.Glob(i.Path+"/arch/x86/boot/bzImage"), view.Glob(i.Path+"/arch/arm64/boot/Image"),
		[]string{i.Path + "/vmlinux"})
	install = install.AndThen("install", "-m", "644", built[0], image).
		AndThen("install", "-m", "644", i.Path+"/.config", "/boot/config-"+i.Release)
	command, initramfs := initramfsCommand(view, i.Release)
	if command != nil {
		install = install.AndThen(command...)
	} else {
		install.Details = []string{"No tool here makes an initramfs, so the kernel must have its disk's drivers built in."}
	}
	remove := change.Run("Remove kernel "+i.Release, "rm", "-rf", image, image+".old", initramfs, "/boot/config-"+i.Release,
		"/boot/System.map-"+i.Release, "/lib/modules/"+i.Release)
	remove.NotWhileRunning = i.Release
	if loader.usesEntryFiles && view.HasProgram("kernel-install") {
		install = install.AndThen("kernel-install", "add", i.Release, image)
		remove = remove.AndThen("kernel-install", "remove", i.Release)
	} else if loader.regenerate != nil {
		install, remove = install.AndThen(loader.regenerate...), remove.AndThen(loader.regenerate...)
	}
	return install.UndoneBy(remove)
}
