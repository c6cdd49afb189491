package steps_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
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
		if _, err := answers.Parse(steptest.Steps(), []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func builtIn(t testing.TB) *catalog.Catalog {
	declared, err := catalog.New(steps.All()...)
	if err != nil {
		t.Fatal(err)
	}
	return declared
}

func TestSavedAnswersReadBackWithoutPerNodeValues(t *testing.T) {
	declared := builtIn(t)
	seeded.Check(t, 200, func(t *rapid.T) {
		given, want := step.Answers{}, step.Answers{}
		for _, k := range declared.Keys() {
			switch {
			case !rapid.Bool().Draw(t, "given"):
				continue
			case k.Allowed == nil:
				examples := []string{"/srv/rdma-setup-x-0a1b2c.deb", "perftest=/srv/a \"b\".tar.gz", "1.4.0", "eth0", "192.0.2.1/24", "9000", "10", "3",
					"mlx5_2=secondary", "8x400", "nfs:/srv/a", "nfs://a/b /mnt"}
				given[k.Name] = slices.DeleteFunc(examples, func(value string) bool { return k.Check(value) != nil })[:1]
			case k.Type() == step.ListValue:
				given[k.Name] = rapid.SliceOf(rapid.SampledFrom(k.Allowed)).Draw(t, k.Name)
			default:
				given[k.Name] = []string{rapid.SampledFrom(k.Allowed).Draw(t, k.Name)}
			}
			if !k.PerNode {
				want[k.Name] = given[k.Name]
			}
		}
		file := rapid.SampledFrom([]string{"", "\ufeff", "admin@node01:~$ cat answers.toml\n"}).Draw(t, "start") +
			strings.ReplaceAll(answers.Format(declared, given), "\n",
				rapid.SampledFrom([]string{"\n", "\r\n", "  \n\n"}).Draw(t, "line end"))
		if got, err := answers.Parse(steptest.Steps(), []byte(file)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v, %v, from\n%s", got, err, file)
		}
	})
}

func TestKeysAndValuesMayBeInAnyCase(t *testing.T) {
	got, err := answers.Parse(steptest.Steps(), []byte("[Hardware]\nSoftware = \"RXE\""))
	if err != nil || step.First(got["hardware.software"]) != "rxe" {
		t.Error(got, err)
	}
}

func FuzzParseAnswers(f *testing.F) {
	f.Add([]byte("version = 1\n[kernel]\nfeatures = [\"mad\"]\nsource = \"/usr/src/linux\"\n[network]\nmtu = 9000\nuserspace = " +
		"{offline = \"/mnt\"}"))
	declared := builtIn(f)
	saved := func(a step.Answers) string { return answers.Format(declared, a) }
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := answers.Parse(steptest.Steps(), data)
		if err != nil {
			return
		}
		if again, err := answers.Parse(steptest.Steps(), []byte(saved(parsed))); err != nil || saved(again) != saved(parsed) {
			t.Fatalf("what was read cannot be saved and read again: %v\n%s", err, saved(parsed))
		}
	})
}
