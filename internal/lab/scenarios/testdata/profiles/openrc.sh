# Debian 12 with OpenRC in place of systemd.
suite=bookworm
packages=linux-image-amd64,initramfs-tools,ifupdown,grub2-common,grub-pc-bin
with_apt="apt-get install -y --no-install-recommends sysvinit-core openrc systemd-sysv-"

customize() {
	write_interfaces
	echo 'S0:2345:respawn:/sbin/getty -L ttyS0 115200 vt100' >>"$tree/etc/inittab"
}
