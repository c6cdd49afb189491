package pkgmgr

import (
	"context"
	"strings"

	"rdma-setup/internal/host"
)

// Versions gives the version of each named package that dpkg or rpm has installed. It is many times quicker than reading them all.
func Versions(ctx context.Context, view *host.View, names ...string) map[string]string {
	versions := map[string]string{}
	if status := "\n" + view.Text(dpkgDir+"/status"); status != "\n" {
		for _, name := range names {
			if start := strings.Index(status, "\nPackage: "+name+"\n"); start >= 0 {
				stanza, _, _ := strings.Cut(status[start+1:], "\n\n")
				if entry := parseDpkgStatus(stanza)[name]; entry.Present() {
					versions[name] = entry.Version
				}
			}
		}
	} else if view.HasProgram("rpm") {
		output, _ := query(ctx, view, append([]string{"rpm", "--query", "--queryformat", `%{NAME}\t%{VERSION}-%{RELEASE}\n`}, names...)...)
		for line := range strings.Lines(output) {
			if name, version, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
				versions[name] = version
			}
		}
	}
	return versions
}
