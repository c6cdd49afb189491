package step

import (
	"os"
	"path"
	"reflect"
	"strings"
	"testing"
)

// reach collects every named type that a step can get at from the given one.
func reach(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] || t.PkgPath() != "" && !strings.HasPrefix(t.PkgPath(), "rdma-setup/") {
		return
	}
	seen[t] = true
	withMethods := t
	if t.Kind() != reflect.Interface {
		withMethods = reflect.PointerTo(t)
	}
	for method := range withMethods.Methods() {
		reach(method.Type, seen)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		reach(t.Elem(), seen)
	case reflect.Func:
		for in := range t.Ins() {
			reach(in, seen)
		}
		for out := range t.Outs() {
			reach(out, seen)
		}
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				reach(field.Type, seen)
			}
		}
	default:
	}
}

func TestEveryInternalTypeInTheContractHasAnAlias(t *testing.T) {
	aliases, err := os.ReadFile("aliases.go")
	seen := map[reflect.Type]bool{}
	reach(reflect.TypeFor[Step](), seen)
	if err != nil || !seen[reflect.TypeFor[Command]()] {
		t.Fatal(err, len(seen))
	}
	for found := range seen {
		name := path.Base(found.PkgPath()) + "." + found.Name()
		if strings.Contains(found.PkgPath(), "/internal/") && !strings.Contains(string(aliases), "= "+name+"\n") {
			t.Errorf("a step in another module cannot name %s", name)
		}
	}
}
