# Debian 11 as its installer leaves it: Linux 5.10, ifupdown and GRUB.
suite=bullseye
packages=initramfs-tools,ifupdown,grub2-common,grub-pc-bin
with_apt="series=5.10; $older_kernel"

customize() {
	write_interfaces
}
