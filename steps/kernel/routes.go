package kernel

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/workshop"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// The ways of getting what a kernel lacks, cheapest first.
const (
	routePackage   = "package"
	routeDriver    = "driver"
	routeInstaller = "installer"
	routeKernel    = "kernel"
)

const loadedAfterwards = "The modules are loaded once they are there."

// planMissing offers the routes that can work here, and plans the chosen one. The step is planned again afterwards.
func planMissing(
	ctx context.Context, look *step.Look, p step.Plan, running *kernel.Kernel, wanted, lacking []kernel.Feature,
) (_ step.Plan, err error) {
	p.Actions = running.PlanPrebuilt(ctx, look.View, modulesKey.Values(look), lacking)
	if len(p.Actions) > 0 {
		return p.ThenAgain(loadedAfterwards), nil
	}
	if i := slices.IndexFunc(lacking, func(f kernel.Feature) bool { return !running.Known().Has(f) }); i >= 0 {
		p.Notes = append(p.Notes, "Linux "+running.Known().Version.Series()+" does not have "+lacking[i].Title+
			" at all, so only source of another version can bring it.")
	}
	if lock := kernel.ReadLockdown(look.View); lock.Reason != "" {
		p.Add(step.Caution, "Signatures", "required", lock.Reason)
	}
	extraPackage := running.ExtraModules(ctx, look.View, lacking)
	switch chooseRoute(look, running, lacking, extraPackage) {
	case routePackage:
		p.Actions, err = running.PlanExtraModules(ctx, look.View, look.Supply, extraPackage)
	case routeDriver:
		p, err = planDrivers(ctx, look, p, running, lacking)
	case routeInstaller:
		p.Actions, err = planInstaller(ctx, look, running)
	default:
		return planWholeKernel(ctx, look, p, running, wanted)
	}
	return p.ThenAgain(loadedAfterwards), err
}

func chooseRoute(look *step.Look, running *kernel.Kernel, lacking []kernel.Feature, extraPackage string) string {
	var routes []step.Option
	if extraPackage != "" {
		routes = append(routes, step.Option{Value: routePackage, Label: "Install the package that has it", Hint: "no build, no reboot"})
	}
	if running.BuildsAlone(lacking) {
		routes = append(routes, step.Option{Value: routeDriver, Label: "Build only the driver", Hint: "no reboot, survives upgrades"})
	}
	if len(lacking) == 1 && lacking[0].Name == "erdma" {
		routes = append(routes, step.Option{
			Value: routeInstaller, Label: "Use Alibaba's installer", Hint: "no reboot; brings its own libraries",
		})
	}
	routes = append(routes, step.Option{Value: routeKernel, Label: "Build a whole kernel", Hint: "slow, needs a reboot"})
	routes[0].Recommended = true
	// An answer from another node may name a route that is closed here.
	if !slices.ContainsFunc(routes, func(o step.Option) bool { return o.Value == routeKey.Value(look) }) {
		look.Forget(routeKey)
	}
	return look.Choose(routeKey, "How do you want to get it?", routes...)
}

// planDrivers asks for source only if the distribution has none, since a driver is best built from that.
func planDrivers(ctx context.Context, look *step.Look, p step.Plan, k *kernel.Kernel, lacking []kernel.Feature) (_ step.Plan, err error) {
	source := workshop.Source(sourceKey.Value(look))
	if packaged, _ := k.SourceOnOffer(ctx, look.View, look.Supply); !packaged {
		if source, err = askSource(ctx, look, &p, k); err != nil {
			return p, err
		}
	}
	p.Actions, err = k.PlanDrivers(ctx, look.View, look.Supply, lacking, source)
	return p, err
}

// askSource notes in the plan where the source can be had, if no package installs it.
func askSource(ctx context.Context, look *step.Look, p *step.Plan, k *kernel.Kernel) (workshop.Source, error) {
	prompt := "Where is the kernel's source? A folder, a tarball, or a git URL with #REF"
	key, advice := sourceKey, ""
	key.MayBeEmpty, advice = k.SourceOnOffer(ctx, look.View, look.Supply)
	if key.MayBeEmpty {
		prompt += " (leave empty for your distribution's)"
	}
	source := workshop.Source(look.Enter(key, prompt+":", ""))
	if source != "" || key.MayBeEmpty {
		return source, nil
	}
	if advice != "" {
		p.Notes = append(p.Notes, advice)
	}
	return "", noSource.Finding(k.Release, "No package here installs the source of kernel "+k.Release+".",
		strings.TrimSpace(advice+" The answer "+key.Name+" takes a folder, a tarball or a git URL."))
}

// planInstaller is the route through Alibaba's own eRDMA driver.
func planInstaller(ctx context.Context, look *step.Look, running *kernel.Kernel) ([]step.Action, error) {
	const prompt = "Which installer? A version, or a newer one's URL or file with #sha256=HEX:"
	source, err := userspace.InstallerSource(look.Enter(installerKey, prompt, userspace.NewestInstaller()))
	if err != nil {
		return nil, err
	}
	return userspace.PlanInstaller(ctx, look.View, look.Supply, source, running.DriverTools(ctx, look.View))
}
