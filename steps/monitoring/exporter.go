package monitoring

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

// exporter is the machine's node_exporter.
type exporter struct {
	runs bool
	// folder is where it takes text files from. It is "" if it runs and takes none.
	folder string
	port   string
}

var (
	folderFlag = lazy.Regexp(`--collector\.textfile\.directory[= ]"?([^\s"]+)`)
	portFlag   = lazy.Regexp(`--web\.listen-address[= ]\S*:(\d+)`)
)

// debianFolder is built into Debian's package, which needs no flag for it.
const debianFolder = "/var/lib/prometheus/node-exporter"

func findExporter(view *step.View) exporter {
	const debianName, ownName = "prometheus-node", "node_exporter" // a process's name is cut at 15 letters
	running := view.Processes(debianName, ownName)
	for _, name := range []string{debianName, ownName} {
		if pids := running[name]; len(pids) > 0 {
			flags := strings.ReplaceAll(view.Text("/proc/"+strconv.Itoa(pids[0])+"/cmdline"), "\x00", " ")
			value := func(flag *regexp.Regexp) string { return append(flag.FindStringSubmatch(flags), "", "")[1] }
			found := exporter{runs: true, folder: value(folderFlag()), port: cmp.Or(value(portFlag()), "9100")}
			if found.folder == "" && name == debianName && view.Exists(debianFolder) {
				found.folder = debianFolder
			}
			return found
		}
	}
	return exporter{}
}

// textfile is where the metrics go.
func textfile(look *step.Look) string {
	usual := "/var/lib/node_exporter/textfile_collector"
	if look.Distribution().Is("debian") || look.Exists(debianFolder) {
		usual = debianFolder
	}
	if own := findExporter(look.View).folder; checkFolder(own) == nil {
		usual = own
	}
	return strings.TrimSuffix(cmp.Or(folderKey.Value(look), usual), "/") + "/rdma-setup.prom"
}
