package hw

import (
	"strings"

	"rdma-setup/internal/host"
)

// Cloud names the cloud that the firmware says the machine is in, or returns "".
func Cloud(view *host.View) string {
	const azureTag = "7783-7084-3265-9085-8269-3286-77"
	firmware := ""
	for _, file := range []string{"sys_vendor", "product_name", "chassis_asset_tag"} {
		firmware += view.Text("/sys/class/dmi/id/"+file) + "\n"
	}
	for _, cloud := range [][2]string{{"Alibaba Cloud", "Alibaba Cloud"}, {"Amazon EC2", "Amazon EC2"}, {azureTag, "Azure"},
		{"Microsoft Corporation", "Azure or Hyper-V"},
		{"Google", "Google Cloud"}, {"OracleCloud", "Oracle Cloud"}, {"Tencent Cloud", "Tencent Cloud"}, {"HUAWEICLOUD", "Huawei Cloud"}} {
		if strings.Contains(firmware, cloud[0]) {
			return cloud[1]
		}
	}
	return ""
}

// AssignsAddresses reports whether the machine is on a cloud that drops traffic from any address but the ones it gave.
func AssignsAddresses(view *host.View) bool {
	cloud := Cloud(view)
	return cloud != "" && !strings.Contains(cloud, "Hyper-V")
}
