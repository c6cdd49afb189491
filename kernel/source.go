package kernel

import (
	"fmt"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/workshop"
)

// origin is kernel source, with the packages that must be installed before it can be read.
type origin struct {
	workshop.Source
	packages []string
}

// findSource takes the source that the admin named, or else the distribution's.
func (p packaging) findSource(view *host.View, named workshop.Source) (origin, error) {
	switch {
	case named.IsGit():
		return origin{named, []string{"git"}}, nil
	case named != "":
		err := named.Find(view)
		if err != nil || named.IsTarball() || view.Exists(string(named)+"/drivers/infiniband") {
			return origin{Source: named}, err
		}
		return origin{}, fmt.Errorf("%s is not a kernel's source: it has no folder drivers/infiniband", named)
	case p.SourceAt == "":
		return origin{}, fmt.Errorf("%s has no package that installs the kernel's source; name a folder, a tarball or a git URL",
			view.Distribution())
	case view.Exists(p.SourceAt):
		return origin{Source: workshop.Source(p.SourceAt)}, nil
	}
	return origin{workshop.Source(p.SourceAt), []string{p.Source}}, nil
}
