package steps

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/system/seeded"

	"pgregory.net/rapid"
)

func TestEveryMistakeIsNamedWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		"[hardware]\n\nsoftwre = \"rxe\"":                `line 3: unknown key "hardware.softwre"; did you mean "hardware.software"?`,
		"[kernl]\nfeatures = []":                         `line 2: unknown key "kernl.features"; did you mean "kernel.features"?`,
		"[kernel]\nfeatures = [\n\"ipoib\",\n\"nvmee\"]": `line 4: kernel.features cannot be "nvmee"; did you mean "nvme"?`,
		"[hardware]\nsoftware = true":                    "line 2: hardware.software takes text in quotes",
		"[hardware]\nsoftware = rxe":                     "line 2: ",
		"[benchmark]\npeer = \"-oProxyCommand=x\"":       "line 2: benchmark.peer: ",
		"network = { interface = \"a'; reboot\" }":       "line 1: network.interface: ",
		"version = 2": "line 1: this release reads answers of version 1",
		"[subnet]\nmanager = \"here\"\nMANAGER = \"here\"":      "line 3: subnet.manager is given twice",
		"[subnet]\nmanager = \"here\"\nmanager = \"here\"":      "line 3: ",
		"a = 1\n[hardware]\nsoftware = \"infiniband\"\nb = 2\n": "\nline 4: unknown key",
	} {
		if _, err := ParseAnswers([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestSavedAnswersReadBackWithoutPerNodeValues(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		given, want := Answers{}, Answers{}
		for _, k := range keys() {
			switch {
			case !rapid.Bool().Draw(t, "given"):
				continue
			case k.allowed == nil:
				examples := []string{"/srv/rdma-setup-x-0a1b2c.deb", "perftest=/srv/a \"b\".tar.gz", "1.4.0", "eth0", "192.0.2.1/24", "9000"}
				given[k.name] = slices.DeleteFunc(examples, func(value string) bool { return k.check(value) != nil })[:1]
			case k.list:
				given[k.name] = rapid.SliceOf(rapid.SampledFrom(k.allowed)).Draw(t, k.name)
			default:
				given[k.name] = []string{rapid.SampledFrom(k.allowed).Draw(t, k.name)}
			}
			if !k.perNode {
				want[k.name] = given[k.name]
			}
		}
		file := rapid.SampledFrom([]string{"", "\ufeff", "admin@node01:~$ cat answers.toml\n"}).Draw(t, "start") +
			strings.ReplaceAll(given.portable(), "\n", rapid.SampledFrom([]string{"\n", "\r\n", "  \n\n"}).Draw(t, "line end"))
		if got, err := ParseAnswers([]byte(file)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v, %v, from\n%s", got, err, file)
		}
	})
}

func TestKeysAndValuesMayBeInAnyCase(t *testing.T) {
	if got, err := ParseAnswers([]byte("[Hardware]\nSoftware = \"RXE\"")); err != nil || first(got[keySoftware]) != "rxe" {
		t.Error(got, err)
	}
}

func FuzzParseAnswers(f *testing.F) {
	f.Add([]byte("version = 1\n[kernel]\nfeatures = [\"mad\"]\nsource = \"/usr/src/linux\"\n[network]\nmtu = 9000\nuserspace = {offline = \"/mnt\"}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answers, err := ParseAnswers(data)
		if err != nil {
			return
		}
		if again, err := ParseAnswers([]byte(answers.portable())); err != nil || again.portable() != answers.portable() {
			t.Fatalf("what was read cannot be saved and read again: %v\n%s", err, answers.portable())
		}
	})
}
