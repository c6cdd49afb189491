# The practice machines: Debian 12 with systemd-networkd and GRUB. image.sh reads this file.
suite=bookworm
packages=linux-image-amd64,initramfs-tools,grub2-common,grub-pc-bin

# customize runs on the finished tree, before it becomes a disk.
customize() {
	cat >"$tree/etc/systemd/network/10-management.network" <<END
[Match]
MACAddress=52:54:00:00:01:01
[Network]
Address=198.51.100.15/24
Gateway=198.51.100.2
END
	for n in 1 2 3; do
		cat >"$tree/etc/systemd/network/20-fabric-node$n.network" <<END
[Match]
MACAddress=52:54:00:00:02:0$n
[Network]
Address=192.0.2.$n/24
END
	done
	chroot "$tree" systemctl enable systemd-networkd
}
