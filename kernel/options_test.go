package kernel

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
)

func config(t interface{ Fatal(...any) }, version, lines string) *Config {
	c, err := ParseConfig("config", []byte("# Linux/x86 "+version+" Kernel Configuration\nCONFIG_MODULES=y\n"+lines))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func features(names ...string) []Feature {
	return slices.DeleteFunc(append(Required(hw.Families()), Optional()...), func(f Feature) bool { return !slices.Contains(names, f.Name) })
}

func TestEverySymbolThatIsNamedHasARow(t *testing.T) {
	var named []string
	for _, feature := range append(Required(hw.Families()), Optional()...) {
		named = slices.Concat(named, feature.Options, feature.Also)
	}
	for _, o := range table().Options {
		named = slices.Concat(named, o.Needs, o.Rivals)
		if o.Prompt == "" || o.Menu != "" && table().Menus[o.Menu] == "" {
			t.Errorf("%s has no place in the menu", o.Symbol)
		}
	}
	for _, symbol := range named {
		if !slices.ContainsFunc(table().Options, func(o option) bool { return o.Symbol == symbol }) {
			t.Errorf("%s has no row", symbol)
		}
	}
}

func TestSymbolsFollowTheVersionAndBackports(t *testing.T) {
	for _, c := range []struct{ version, lines, feature, want string }{
		{"3.14.7", "", "nfs-client", "NFS_FS=m SUNRPC_XPRT_RDMA=m"},
		{"4.1.52", "", "nfs-client", "NFS_FS=m SUNRPC_XPRT_RDMA_CLIENT=m"},
		{"4.2.0", "", "nfs-server", "NFSD=m SUNRPC_XPRT_RDMA=m"},
		{"3.10.0", "CONFIG_SUNRPC_XPRT_RDMA_CLIENT=m", "nfs-client", "NFS_FS=m SUNRPC_XPRT_RDMA_CLIENT=m"},
		{"2.6.18", "", "nfs-client", ""},
		{"5.10.0", "", "erdma", ""},
		{"5.10.0", "CONFIG_INFINIBAND_ERDMA=m", "erdma", "INFINIBAND_ERDMA=m"},
		{"6.1.0", "", "ipoib-cm", "INFINIBAND_IPOIB_CM=y"},
		{"6.1.0", "", "hns", "INFINIBAND_HNS_HIP08=y"},
		{"6.12.0", "", "hns", "INFINIBAND_HNS_HIP08=m"},
		{"6.1.0", "# CONFIG_MODULES is not set", "srp", "INFINIBAND_SRP=y"},
		{"6.1.0", "CONFIG_AMAZON_EFA_INFINIBAND=m", "efa", "AMAZON_EFA_INFINIBAND=m"},
	} {
		var got []string
		for _, setting := range config(t, c.version, c.lines).Settings(features(c.feature)) {
			if !setting.Parent {
				got = append(got, setting.Symbol+"="+setting.Want)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s on %s: %v", c.feature, c.version, got)
		}
	}
}

func TestAMergedFragmentSatisfiesTheCheckAndDemotesNothing(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		version := rapid.SampledFrom([]string{"2.6.18", "2.6.34", "3.10.0", "3.16.0", "4.19.0", "5.10.0", "6.1.0", "6.19.0"}).Draw(t, "version")
		lines := ""
		for _, o := range rapid.SliceOfN(rapid.SampledFrom(table().Options), 0, 20).Draw(t, "options") {
			lines += "CONFIG_" + o.Symbol + "=" + rapid.SampledFrom([]string{"y", "m", "n"}).Draw(t, "value") + "\n"
		}
		wanted := rapid.SliceOfN(rapid.SampledFrom(append(Required(hw.Families()), Optional()...)), 1, 6).Draw(t, "features")
		before := config(t, version, lines)
		after := config(t, version, lines+Fragment(before.Settings(wanted)))
		for _, setting := range after.Settings(wanted) {
			if !setting.OK || before.Value(setting.Symbol) == "y" && setting.Have != "y" {
				t.Fatalf("%+v", setting)
			}
		}
	})
}

func TestParentsComeFirst(t *testing.T) {
	fragment := Fragment(config(t, "6.1.0", "").Settings(features("srp")))
	block, scsi, srp := strings.Index(fragment, "CONFIG_BLOCK=y"), strings.Index(fragment, "CONFIG_SCSI=m"), strings.Index(fragment,
		"CONFIG_INFINIBAND_SRP=m")
	if block < 0 || scsi < block || srp < scsi {
		t.Error(fragment)
	}
}

func gzipped(content string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(content))
	_ = writer.Close()
	return packed.Bytes()
}

func TestConfigsAsPeopleBringThem(t *testing.T) {
	for _, data := range [][]byte{gzipped("CONFIG_INFINIBAND=m\n"),
		[]byte("\ufeff$ zcat /proc/config.gz\r\n  config_infiniband = M \r\n"), []byte("/boot/config-5.4.0:CONFIG_INFINIBAND=m")} {
		c, err := ParseConfig("/tmp/config-5.4.0-1", data)
		if err != nil || c.Value("INFINIBAND") != "m" || c.Version.Series() != "5.4" {
			t.Errorf("%q: %+v, %v", data, c, err)
		}
	}
	for want, data := range map[string][]byte{"4 MiB": gzipped(strings.Repeat("#", MaxConfigSize+1)),
		"not a kernel config": []byte("hello"), "unpack": gzipped("CONFIG_A=y")[:15]} {
		if _, err := ParseConfig("config", data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestExpectedObjectsFollowTheConfig(t *testing.T) {
	view := host.FromListing(`
		/k/Makefile: obj-y += main.o sub/
		/k/Makefile: obj-$(CONFIG_OFF) += off.o
		/k/sub/Kbuild: obj-$(CONFIG_ON) := both.o
		/k/sub/Kbuild: both-y := a.o \
		/k/sub/Kbuild:   b.o
		/k/main.c:
		/k/off.c:
		/k/sub/a.c:
		/k/sub/b.c:`)
	got := expectedObjects(view, "/k", func(symbol string) bool { return symbol == "ON" })
	if !slices.Equal(got, []string{"/k/main.o", "/k/sub/a.o", "/k/sub/b.o"}) {
		t.Error(got)
	}
}

func FuzzParseConfig(f *testing.F) {
	f.Add([]byte("# Linux/x86 6.1.0 Kernel Configuration\nCONFIG_INFINIBAND=m\n# CONFIG_RDMA_SIW is not set\nCONFIG_LOCALVERSION=\"x\""))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := ParseConfig("config", data)
		if err != nil {
			return
		}
		for _, setting := range config.Settings(append(Required(nil), Optional()...)) {
			if !slices.Contains([]string{"y", "m", "n"}, setting.Have) {
				t.Fatalf("%+v", setting)
			}
		}
	})
}
