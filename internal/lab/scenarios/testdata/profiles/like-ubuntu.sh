# Debian 13 with the tools of an Ubuntu server: netplan, ufw, cloud-init, and shim and GRUB for Secure Boot.
suite=trixie
uefi=yes
packages=initramfs-tools,netplan.io,ufw,cloud-init,grub2-common,grub-efi-amd64-bin,grub-efi-amd64-signed,shim-signed,login
with_apt="series=6.12; $older_kernel"

customize() {
	name_interfaces
	# cloud-init reads a folder, and asks no server.
	seed=$tree/var/lib/cloud/seed/nocloud
	mkdir -p "$seed"
	echo 'instance-id: lab' >"$seed/meta-data"
	echo '#cloud-config' >"$seed/user-data"
	echo "$network_config" >"$seed/network-config"
	cat >"$tree/etc/cloud/cloud.cfg.d/99-lab.cfg" <<END
datasource_list: [NoCloud]
cloud_init_modules: []
cloud_config_modules: []
cloud_final_modules: []
END
	sed -i 's/^ENABLED=no/ENABLED=yes/' "$tree/etc/ufw/ufw.conf"
	chroot "$tree" systemctl enable systemd-networkd ufw
	# ufw cannot run without a kernel to ask, so its rule for ssh is written as it would write it.
	cat >"$tree/etc/ufw/user.rules" <<END
*filter
:ufw-user-input - [0:0]
:ufw-user-output - [0:0]
:ufw-user-forward - [0:0]
:ufw-user-limit - [0:0]
:ufw-user-limit-accept - [0:0]
### RULES ###

### tuple ### allow tcp 22 0.0.0.0/0 any 0.0.0.0/0 in
-A ufw-user-input -p tcp --dport 22 -j ACCEPT

### END RULES ###
COMMIT
END
}
