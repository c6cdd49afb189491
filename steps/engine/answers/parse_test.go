package answers

import (
	"reflect"
	"strings"
	"testing"

	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// typed has one key of each type, none with a check of its own.
var typed = &catalog.Catalog{Steps: []step.Step{{Name: "s", Keys: []step.Key{
	step.TextKey{Name: "s.text"}, step.ListKey{Name: "s.list"}, step.NumberKey{Name: "s.number"}, step.YesNoKey{Name: "s.flag"},
}}}}

func TestEachTypeOfKeyTakesItsNaturalValue(t *testing.T) {
	want := step.Answers{"s.text": {"a b"}, "s.list": {"x"}, "s.number": {"8"}, "s.flag": {"yes"}}
	for _, file := range []string{
		"[s]\ntext = 'a b'\nlist = ['x']\nnumber = 8\nflag = true",
		"[s]\ntext = ' a b '\nlist = 'x'\nnumber = '8'\nflag = 'YES'",
		Format(typed, want),
	} {
		if got, err := Parse(typed, []byte(file)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v", file, got, err)
		}
	}
}

func TestAValueOfAnotherTypeIsRefusedWithItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"number = 'eight'":     `"eight" is not a whole number`,
		"number = 1.5":         "takes a whole number",
		"flag = 'maybe'":       "expected yes or no",
		"text = 8":             "takes text in quotes",
		"list = [true]":        "takes text in quotes",
		`text = "a\nreboot"`:   "control character",
		`text = "\u001b[2Jab"`: "control character",
	} {
		_, err := Parse(typed, []byte("[s]\n"+line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
