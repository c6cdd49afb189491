package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/release"
	"rdma-setup/internal/text"
	"rdma-setup/internal/workshop"
)

// Format is the form in which a built kernel is installed.
type Format string

// A Tree is installed straight from the build folder.
const (
	Deb  Format = "deb"
	RPM  Format = "rpm"
	Tree Format = "tree"
)

// Recipe says what kernel to build.
type Recipe struct {
	Base       *Config
	Features   []Feature
	Source     workshop.Source // empty for the distribution's
	Format     Format          // empty for the distribution's
	Menuconfig bool
	Under      string // the folder to build under
}

// Build is a whole kernel's build, at whatever stage it has reached.
type Build struct {
	Recipe
	workshop.Workshop
	packaging packaging
	source    origin
	// Base is before with the kept choices laid over it.
	before, choices *Config
}

// NewBuild finds a recipe's source and build folder, and checks that there is room.
func NewBuild(view *host.View, recipe Recipe) (*Build, error) {
	// The distribution's source is that of the running kernel, unless the config is of another series.
	like := view.KernelRelease()
	if series := recipe.Base.Version.Series(); series != "" && series != release.Parse(like).Series() {
		like = series
	}
	b := &Build{Recipe: recipe, before: recipe.Base, packaging: packagingOf(view, like)}
	b.Format = cmp.Or(b.Format, b.packaging.Format)
	var err error
	if b.choices, err = readChoices(view); err != nil {
		return nil, err
	}
	b.Base = b.Base.merged(b.choices)
	if b.source, err = b.packaging.findSource(view, recipe.Source); err != nil {
		return nil, err
	}
	b.Workshop = workshop.New(recipe.Under, "kernel", b.source.Stamp(view), b.Base.with(b.selection()), string(b.Format))
	return b, b.CheckRoom(view, b.size())
}

// size is a generous guess at the disk space: the source, and objects in step with the number of options.
func (b *Build) size() int64 {
	perOption := int64(1 << 19)
	if b.Base.Value("DEBUG_INFO") != "n" {
		perOption *= 7
	}
	enabled := 0
	for symbol := range b.Base.values {
		if b.Base.Value(symbol) != "n" {
			enabled++
		}
	}
	return 3<<30 + int64(enabled)*perOption
}

// settings are for the newest kernel as well as the config's own, since the source may be newer.
// Kconfig ignores the symbols that it does not have.
func (b *Build) settings() []Setting {
	newest := &Config{values: b.Base.values}
	return slices.Concat(b.Base.Settings(b.Features), newest.Settings(b.Features))
}

func (b *Build) selection() map[string]string {
	values := map[string]string{}
	for _, setting := range b.settings() {
		values[setting.Symbol] = cmp.Or(values[setting.Symbol], setting.value())
	}
	return values
}

func (b *Build) config() string {
	values := b.selection()
	// Its own name keeps the new kernel, and its modules, apart from every installed one.
	values["LOCALVERSION"], values["LOCALVERSION_AUTO"] = `"-rdma`+b.ID+`"`, "n"
	// A distribution's config names key files that only the distribution has. The build makes its own key instead.
	for symbol, value := range map[string]string{"SYSTEM_TRUSTED_KEYS": `""`, "SYSTEM_REVOCATION_KEYS": `""`,
		"MODULE_SIG_KEY": `"certs/signing_key.pem"`} {
		if b.Base.names(symbol) {
			values[symbol] = value
		}
	}
	// Debian signs its modules after the build, so its config leaves them unsigned.
	if b.Base.Value("MODULE_SIG") != "n" {
		values["MODULE_SIG_ALL"] = "y"
	}
	return b.Base.with(values)
}

// Packages names what the build needs installed.
func (b *Build) Packages() []string {
	names := slices.Concat(b.packaging.KernelTools, b.source.packages)
	if b.Base.Value("DEBUG_INFO_BTF") != "n" {
		names = append(names, b.packaging.Pahole)
	}
	if b.Menuconfig {
		names = append(names, b.packaging.Curses)
	}
	return withoutEmpty(names)
}

// Plan lists the stages that are left. With none, the kernel is built.
func (b *Build) Plan(view *host.View) []change.Action {
	if b.Reached(view, "built") && !b.Menuconfig {
		return nil
	}
	actions := b.Fetch(view, b.source.Source)
	if !b.Reached(view, "configured") {
		write := change.EnsureFile(view, "Write the config: the old one, with your selection", b.Dir+"/config", b.config())
		for i := range write {
			write[i].DiffFrom = b.before.with(nil)
		}
		configure := b.make("Let the kernel fill in every other option", "mrproper").AndThen("cp", b.Dir+"/config", ".config").
			AndThen("make", "olddefconfig").AndThen("cp", ".config", b.generated())
		actions = append(append(actions, write...), b.Completes("configured", configure))
	}
	if b.Menuconfig {
		menu := b.make("Open menuconfig, for changes of your own", "menuconfig")
		menu.Terminal = true
		actions = append(actions, menu)
	}
	compile := b.make("Build the kernel and its modules", workshop.Jobs())
	compile.Kind, compile.Check, compile.Watch = change.Compile, b.checkSelection, watchKernel(b.Tree())
	if target, packed := map[Format]string{Deb: "bindeb-pkg", RPM: "binrpm-pkg"}[b.Format]; packed {
		return append(actions, compile, b.Completes("built", b.make("Pack it as a "+string(b.Format)+" package", workshop.Jobs(), target)))
	}
	return append(actions, b.Completes("built", compile))
}

func (b *Build) make(summary string, args ...string) change.Action {
	action := b.Run(summary, append([]string{"make"}, args...)...)
	// An empty LOCALVERSION stops a git tree from adding "+" to the release.
	action.Command.Env = append(action.Command.Env, "LOCALVERSION=", "INSTALL_MOD_STRIP=1")
	return action
}

// checkSelection catches what Kconfig does silently: it drops an option whose needs are not met.
func (b *Build) checkSelection(view *host.View) error {
	result, err := readConfig(view, b.Tree()+"/.config")
	if err != nil {
		return err
	}
	var dropped []string
	for _, feature := range b.Features {
		if !result.Has(feature) {
			dropped = append(dropped, feature.Options[0])
		}
	}
	for _, setting := range result.Settings(b.Features) {
		if !setting.OK && !setting.Parent {
			dropped = append(dropped, setting.Symbol)
		}
	}
	if !strings.Contains(result.values["LOCALVERSION"], "-rdma") {
		dropped = append(dropped, "LOCALVERSION")
	}
	if len(dropped) == 0 {
		return nil
	}
	return &check.Finding{
		Code: "kernel.option-dropped", Severity: check.Fail, Subject: dropped[0],
		Observed: "The kernel's configuration has dropped " + text.List(dropped, "and") + ", so nothing was compiled.",
		Why:      "An option is dropped when this source does not have it, or when something that it needs is off.",
		Fix:      "Build with menuconfig, and press / there to see what the option needs.",
	}
}

// Image is the kernel that the build has made.
func (b *Build) Image(view *host.View) (Image, error) {
	image := Image{Format: b.Format, Release: view.Text(b.Tree() + "/include/config/kernel.release"), Path: b.Tree()}
	var files []string
	switch b.Format {
	case Deb:
		files = view.Glob(b.Home() + "/linux-image-" + image.Release + "_*.deb")
	case RPM:
		files = slices.Concat(view.Glob(b.Home()+"/rpmbuild/RPMS/*/kernel-[0-9]*.rpm"), view.Glob(b.Tree()+"/rpmbuild/RPMS/*/kernel-[0-9]*.rpm"))
	case Tree:
		files = []string{b.Tree()}
	}
	if len(files) == 0 || !releaseName().MatchString(image.Release) {
		return image, fmt.Errorf("the build in %s left no kernel; delete that folder to start again", b.Dir)
	}
	image.Path = files[len(files)-1]
	return image, nil
}

// BuiltImage is the package of the running kernel, if that was built under base, or "".
func BuiltImage(view *host.View, base string) string {
	for _, record := range view.Glob(base + "/kernel-*/build/source/include/config/kernel.release") {
		for _, format := range []Format{Deb, RPM} {
			b := &Build{Recipe: Recipe{Format: format},
				Workshop: workshop.Workshop{Dir: strings.TrimSuffix(record, "/build/source/include/config/kernel.release")}}
			if image, err := b.Image(view); err == nil && image.Release == view.KernelRelease() {
				return image.Path
			}
		}
	}
	return ""
}
