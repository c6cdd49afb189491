package host

import "github.com/safchain/ethtool"

// InterfaceStatistics gives what "ethtool -S" prints, which needs no root. No file holds it, so a copy of a machine has none.
func (v *View) InterfaceStatistics(name string) map[string]uint64 {
	if !v.live {
		return nil
	}
	statistics, _ := ethtool.Stats(name) // many drivers keep none
	return statistics
}
