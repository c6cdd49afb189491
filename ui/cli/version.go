package cli

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// release and revision are set by "make dist". Any other build goes by what Go recorded of the checkout.
var release, revision string

func version() string {
	name, commit := "development", "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		if strings.HasPrefix(info.Main.Version, "v") {
			name = info.Main.Version[1:]
		}
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				commit = setting.Value[:min(len(setting.Value), 12)]
			case setting.Key == "vcs.modified" && setting.Value == "true":
				commit += ", with changes"
			}
		}
	}
	return cmp.Or(release, name) + " (commit " + cmp.Or(revision, commit) + ")"
}
