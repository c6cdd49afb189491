package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/image"
)

// imageFlags have plan and apply work on an image, from inside its chroot or container.
type imageFlags struct {
	on     bool
	kernel string
}

func (i *imageFlags) addTo(command *cobra.Command) {
	command.Flags().BoolVar(&i.on, "image", false, "inside an image's chroot or container: install and write, but load and start nothing")
	command.Flags().StringVar(&i.kernel, "kernel", "", "with --image, the `RELEASE` of the kernel that it will boot")
}

// adjustForImage turns a walk into that of an image, and returns the machine to change.
func (a *app) adjustForImage(flags imageFlags, options *walk.Options) (machine *host.Machine, err error) {
	switch {
	case !flags.on && flags.kernel != "":
		return nil, usagef("--kernel names an image's kernel, so it needs --image")
	case !flags.on:
		return host.Local(), nil
	case a.root != "" || len(options.Only) > 0:
		return nil, usagef("--image takes neither --root nor --only; run it inside the image")
	case host.SelfPath() == "":
		return nil, usagef("mount /proc inside the image first")
	}
	releases := kernel.InstalledReleases(host.Image("").View)
	if flags.kernel == "" && len(releases) == 1 {
		flags.kernel = releases[0]
	}
	switch {
	case len(releases) == 0:
		return nil, usagef("this image has no kernel; install one first")
	case !slices.Contains(releases, flags.kernel):
		return nil, usagef("name the kernel that the image will boot with --kernel: %s", text.List(releases, "or"))
	}
	if err := image.CheckAnswers(options.Answers); err != nil {
		return nil, usageError{err}
	}
	machine = host.Image(flags.kernel)
	options.View, options.Only = machine.View, image.Steps
	options.Answers = answers.WithoutPerNode(a.steps, options.Answers)
	options.Steps, err = catalog.New(append(slices.Clone(a.steps.Steps), image.Step())...)
	return machine, err
}
