package pkgmgr

import (
	"maps"
	"slices"
)

// Removable splits the candidates that are installed into those that can go, and those that a package which
// stays has come to need. The latter map to one package that needs them.
func Removable(installed Packages, candidates []string) (removable []string, needed map[string]string) {
	going, needed := map[string]bool{}, map[string]string{}
	suppliers := map[string][]string{}
	var staying []string
	for _, name := range slices.Sorted(maps.Keys(installed)) {
		if !installed[name].Present() {
			continue
		}
		for _, supplied := range append([]string{name}, installed[name].Provides...) {
			suppliers[supplied] = append(suppliers[supplied], name)
		}
		if slices.Contains(candidates, name) {
			going[name] = true
		} else {
			staying = append(staying, name)
		}
	}
	for i := 0; i < len(staying); i++ {
		for _, alternatives := range installed[staying[i]].Needs {
			var met []string
			for _, alternative := range alternatives {
				met = append(met, suppliers[alternative]...)
			}
			if len(met) > 0 && !slices.ContainsFunc(met, func(name string) bool { return !going[name] }) {
				delete(going, met[0])
				needed[met[0]] = staying[i]
				staying = append(staying, met[0])
			}
		}
	}
	return slices.Sorted(maps.Keys(going)), needed
}
