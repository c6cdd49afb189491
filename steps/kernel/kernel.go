// Package kernel is the step that checks the running kernel's options, gets what it lacks, and loads the modules.
// It also leads the repair after a kernel upgrade.
package kernel

import (
	"context"
	"slices"
	"strings"
	"time"

	"rdma-setup/assets"
	"rdma-setup/internal/workshop"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

var (
	noConfig = step.Failure{
		Code: "kernel.no-config",
		Why:  "The kernel's config is neither in /proc/config.gz, nor in /boot, nor beside its modules or headers.",
	}
	noSource = step.Failure{
		Code: "kernel.no-source",
		Why:  "A driver or a kernel is built from the kernel's source, and the distribution has no package that installs this one's.",
	}
	optionDropped = step.Failure{
		Code: "kernel.option-dropped",
		Why:  "A kernel's build drops an option when the source does not have it, or when something that it needs is off.",
	}
)

// Step declares the Kernel step.
func Step() step.Step {
	return step.Step{
		Name:        "kernel",
		Title:       "Kernel",
		Purpose:     "get and load the kernel's RDMA modules",
		Explanation: assets.Explanation("kernel"),
		Needs:       []string{"hardware"},
		Keys:        []step.Key{featuresKey, driversKey, routeKey, installerKey, sourceKey, menuconfigKey, modulesKey, watchKey, imageKey},
		Risks: []step.Risk{
			{Name: kernel.RiskUnsupportedModules, Warning: "SLES would be allowed to load modules that SUSE does not support."},
		},
		Queries: []step.Query{
			step.NewQuery(10*time.Second, "modinfo"),
			step.NewQuery(10*time.Second, "mokutil", "--test-key"),
			step.NewQuery(time.Minute, "sbverify", "--cert"),
			step.NewQuery(10*time.Second, "dmesg", "--notime"),
			step.NewQuery(time.Minute, "dpkg-deb", "--field"),
			step.NewQuery(time.Minute, "rpm", "--query"),
		},
		Failures: []step.Failure{noConfig, noSource, optionDropped},
		Checks:   func(exam *step.Exam) []step.Check { return kernel.Checks(exam.Survey) },
		Plan:     plan,
		Prove:    prove,
		Remember: remember,
		Repair:   &step.Repair{Due: kernelHasChanged, Assess: assess},
		Cluster:  step.Cluster{Share: shareBuilds},
	}
}

func prove(_ context.Context, proof *step.Proof) (step.Result, error) {
	running := kernel.Running(proof.View)
	features, _ := chooseFeatures(proof.Look, running)
	var modules []string
	for _, feature := range features {
		modules = append(modules, running.Modules(feature)...)
	}
	report := step.Report{Lead: "The kernel is ready: the RDMA modules are in it now.", Facts: featureFacts(running, features)}
	if proof.TrialKernel == running.Release {
		report.Lead = "The new kernel, " + running.Release + ", is running with its RDMA modules. " +
			"It is not the default until traffic has been measured."
	}
	for i, feature := range features {
		// A tick would promise more than a module can do.
		if fact := &report.Facts[i]; feature.Storage && fact.Mark == step.Good {
			fact.Mark = step.Neutral
			report.Notes = []string{"A storage module alone serves and mounts nothing. The Storage step does that, at the end."}
		}
	}
	report.Summarise(step.Good, strings.Join(slices.Compact(modules), ", "))
	return step.Result{Report: report}, running.CheckLoaded(features)
}

// shareBuilds names the drivers and the kernel that were built here.
func shareBuilds(view *step.View, answers step.Answers) {
	if modules := kernel.BuiltModules(view); len(modules) > 0 {
		answers[modulesKey.Name] = modules
	}
	image := kernel.BuiltImage(view, workshop.SystemBase)
	if image != "" && step.First(answers[routeKey.Name]) == routeKernel {
		answers[imageKey.Name] = []string{image}
	}
}
