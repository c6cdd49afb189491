package kernel

import (
	"path"
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host/hosttest"
)

// script spells actions out, one command or file a line.
func script(actions []change.Action) string {
	var lines []string
	for _, action := range actions {
		for _, command := range action.Commands() {
			lines = append(lines, command.String())
		}
		if action.Kind == change.WriteFile {
			lines = append(lines, action.Path+": "+action.Content)
		}
	}
	return strings.Join(lines, "\n")
}

func wantInOrder(t *testing.T, got string, parts ...string) {
	t.Helper()
	rest := got
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		rest = after
		if !found {
			t.Fatalf("no %q, or not in order, in:\n%s", part, got)
		}
	}
}

func TestABuildStartsFromADistributionsConfigAndContinues(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian+"/src/linux/drivers/infiniband/Kconfig:")
	base := config(t, "6.1.0",
		"CONFIG_SYSTEM_TRUSTED_KEYS=\"debian/canonical-certs.pem\"\nCONFIG_DEBUG_INFO_BTF=y\nCONFIG_SCSI=y\nCONFIG_FONT_8x16=y")
	build, err := NewBuild(m.View, Recipe{Base: base, Features: features("srp"), Source: "/src/linux", Under: "/builds"})
	if err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, script(build.Plan(m.View)), "cp --recursive", "CONFIG_FONT_8x16=y", "CONFIG_INFINIBAND_SRP=m", `CONFIG_LOCALVERSION="-rdma`, "CONFIG_SCSI=y",
		`CONFIG_SYSTEM_TRUSTED_KEYS=""`, "make olddefconfig", "make -j", "bindeb-pkg")
	wantInOrder(t, strings.Join(build.Packages(), " "), "pahole")

	m.Add(build.Dir + "/fetched:\n" + build.Dir + "/configured:\n" + build.Tree() + "/.config: CONFIG_LOCALVERSION=\"-rdma\"")
	left := build.Plan(m.View)
	if len(left) != 2 || left[0].Kind != change.Compile {
		t.Fatal(script(left))
	}
	if err := left[0].Check(m.View); err == nil || !strings.Contains(err.Error(), "dropped INFINIBAND_SRP") {
		t.Errorf("a dropped option went unnoticed: %v", err)
	}
}

// Root's builds run as another user, who owns nothing above its own folder.
func TestTheBuilderCopiesOnlyIntoItsOwnFolder(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian+"/src/linux/drivers/infiniband/Kconfig:")
	build, err := NewBuild(m.View, Recipe{Base: config(t, "6.1.0", "CONFIG_SCSI=y"), Source: "/src/linux", Under: "/builds"})
	if err != nil {
		t.Fatal(err)
	}
	copies := 0
	for _, action := range build.Plan(m.View) {
		for _, command := range action.Commands() {
			if command.Dir != build.Tree() || command.Args[0] != "cp" {
				continue
			}
			copies++
			if target := command.Args[len(command.Args)-1]; path.IsAbs(target) && !strings.HasPrefix(target, build.Home()+"/") {
				t.Error(command)
			}
		}
	}
	if copies == 0 {
		t.Error("the plan copies nothing as the builder")
	}
}

func TestWhatMenuconfigChangedGoesIntoTheNextKernel(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian+"/src/linux/drivers/infiniband/Kconfig:")
	newBuild := func(version string) *Build {
		build, err := NewBuild(m.View, Recipe{Base: config(t, version, "CONFIG_SOUND=m\nCONFIG_HZ=250"), Source: "/src/linux", Under: "/builds"})
		if err != nil {
			t.Fatal(err)
		}
		return build
	}
	write := func(name, content string) {
		if err := m.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	first := newBuild("6.1.0")
	const generated = "CONFIG_SOUND=m\nCONFIG_HZ=250\nCONFIG_NEW=y\nCONFIG_LOCALVERSION=\"-rdma1\""
	write(first.generated(), generated)
	write(first.Tree()+"/.config", generated)
	if keep := first.PlanKeepChoices(m.View); len(keep) > 0 {
		t.Error(script(keep))
	}
	write(first.Tree()+"/.config", "# CONFIG_SOUND is not set\nCONFIG_HZ=1000\nCONFIG_NEW=y\nCONFIG_GONE=y\nCONFIG_LOCALVERSION=\"-rdma1x\"")
	keep := first.PlanKeepChoices(m.View)[0]
	if want := choicesHeading + "CONFIG_GONE=y\nCONFIG_HZ=1000\n# CONFIG_SOUND is not set\n"; keep.Content != want {
		t.Fatal(keep.Content)
	}
	write(keep.Path, keep.Content)

	next := newBuild("6.12.0")
	wantInOrder(t, script(next.Plan(m.View)), "CONFIG_HZ=1000", "# CONFIG_SOUND is not set")
	write(next.generated(), "CONFIG_HZ=1000")
	if dropped := next.DroppedChoices(m.View); len(dropped) != 1 || dropped[0] != "GONE" {
		t.Error(dropped)
	}
}
