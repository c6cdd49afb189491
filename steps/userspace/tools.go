package userspace

import (
	"slices"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// chooseRoles offers the tools that the release has. It returns the required roles with the chosen ones,
// and those that are wanted but cannot be had.
func chooseRoles(
	look *step.Look, inventory *packages.Inventory, sources sources, report *step.Report,
) (roles, leftOut []userspace.Role, err error) {
	var options []step.Option
	var absent []string
	for _, role := range relevantRoles(look, inventory, sources) {
		required := role.Group == userspace.Required
		switch {
		case inventory.Lacks(role) && required:
			return nil, nil, inventory.CannotHave(role)
		case inventory.Lacks(role):
			absent = append(absent, role.Title+": "+inventory.WhyLacking(role)+".")
			if role.Group == userspace.Recommended || slices.Contains(packagesKey.Values(look), role.Name) {
				leftOut = append(leftOut, role)
				report.Add(step.Skipped, role.Title, "not available: "+inventory.WhyLacking(role))
			}
			continue
		case !required:
			options = append(options, toolOption(inventory, role))
		case len(inventory.Missing(role)) > 0:
			report.Add(step.Waiting, role.Title, "required: "+strings.Join(inventory.Missing(role), ", "))
		case role.Name == "stack":
			report.Add(step.Good, role.Title, "installed")
		}
		roles = append(roles, role)
	}
	if len(absent) > 0 {
		report.Explain += "\n\nNot on offer here:\n" + strings.Join(absent, "\n")
	}
	var chosen []string
	if inventory.Vendor == "" {
		options = append(options, step.Option{
			Value: fromSource, Label: "Build from source", Hint: "a newer rdma-core, perftest or opensm",
			Detail: "You choose which on the next screen.",
		})
		chosen = look.Tick(packagesKey, "Which tools do you want as well? Most people can just press Enter.", options)
	}
	unwanted := func(role userspace.Role) bool {
		return role.Group != userspace.Required && !slices.Contains(chosen, role.Name)
	}
	return slices.DeleteFunc(roles, unwanted), leftOut, nil
}

// relevantRoles lists the roles that this step could fill from the distribution's packages.
func relevantRoles(look *step.Look, inventory *packages.Inventory, sources sources) []userspace.Role {
	return slices.DeleteFunc(slices.Clone(userspace.Roles()), func(role userspace.Role) bool {
		// Beside a vendor's stack, whatever links against libibverbs would pull the distribution's in.
		clashes := inventory.Vendor != "" && role.Name != "ip-tools"
		useless := role.InfiniBand && !look.Survey().HasInfiniBand()
		return role.Group == userspace.Subnet || useless || clashes || sources.supplies(role.Project)
	})
}

func toolOption(inventory *packages.Inventory, role userspace.Role) step.Option {
	return step.Option{
		Value: role.Name, Label: role.Title, Hint: role.Purpose,
		Recommended: role.Group == userspace.Recommended,
		Detail:      text.Capitalise(string(role.Group)) + ". It installs " + text.List(inventory.Names(role), "and") + ".",
	}
}
