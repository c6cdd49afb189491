package kernel

import (
	"path"
	"runtime"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

var objectList = lazy.Regexp(`(?m)^\s*([\w-]+)-(?:y|m|objs|\$\(CONFIG_(\w+)\))\s*[:+]?=(.*)$`)

// expectedObjects reads the Makefiles under a folder for the objects that a config will have compiled.
// It ignores conditionals, which is close enough for a progress bar.
func expectedObjects(view *host.View, dir string, enabled func(symbol string) bool) []string {
	makefile := view.Text(dir + "/Kbuild")
	if makefile == "" {
		makefile = view.Text(dir + "/Makefile")
	}
	lists := map[string][]string{}
	for _, match := range objectList().FindAllStringSubmatch(strings.ReplaceAll(makefile, "\\\n", " "), -1) {
		if match[2] == "" || enabled(match[2]) {
			lists[match[1]] = append(lists[match[1]], strings.Fields(match[3])...)
		}
	}
	var objects []string
	seen := map[string]bool{}
	for queue := slices.Concat(lists["obj"], lists["lib"]); len(queue) > 0; queue = queue[1:] {
		item, name := queue[0], strings.TrimSuffix(queue[0], ".o")
		switch {
		case seen[item] || strings.HasPrefix(item, "."):
		case strings.HasSuffix(item, "/"):
			objects = append(objects, expectedObjects(view, path.Join(dir, item), enabled)...)
		case len(lists[name]) > 0:
			queue = append(queue, lists[name]...)
		case view.Exists(path.Join(dir, name+".c")):
			objects = append(objects, path.Join(dir, item))
		}
		seen[item] = true
	}
	return objects
}

// watchObjects measures a build by the share of its objects that exist, so that a continued one starts
// where it stopped. The list is made on first use, when the source is there.
func watchObjects(list func(*host.View) []string) func(*host.View) float64 {
	var missing []string
	total := 0
	return func(view *host.View) float64 {
		if total == 0 {
			missing = list(view)
			total = len(missing)
		}
		missing = slices.DeleteFunc(missing, view.Exists)
		return float64(total-len(missing)) / float64(total+1) // the last part is the link
	}
}

func watchKernel(tree string) func(*host.View) float64 {
	return watchObjects(func(view *host.View) (objects []string) {
		config, err := readConfig(view, tree+"/.config")
		if err != nil {
			return nil
		}
		arch := map[string]string{"amd64": "x86", "arm64": "arm64", "ppc64le": "powerpc"}[runtime.GOARCH]
		for dir := range strings.FieldsSeq("arch/" + arch + " init kernel mm fs ipc security crypto block io_uring drivers sound net lib") {
			objects = append(objects, expectedObjects(view, tree+"/"+dir, func(symbol string) bool {
				return config.Value(strings.ToUpper(symbol)) != "n"
			})...)
		}
		return objects
	})
}
