# Debian 13 with the tools of a RHEL server: NetworkManager with cloud-init's profiles, firewalld, dracut, boot entries as files, and SELinux.
# SELinux is permissive, since the policy is Debian's. Files still get their labels.
suite=trixie
uefi=yes
packages=dracut,network-manager,systemd-boot,selinux-policy-default,policycoreutils,login
kernel_options="$kernel_options security=selinux enforcing=0 audit=0"
# The default initramfs holds every driver, and takes minutes to pack under emulation.
with_apt="printf '%s\n' hostonly=no compress=zstd 'drivers=\"virtio_pci virtio_blk ext4 crc32c_generic\"' \
	'dracutmodules=\"base kernel-modules rootfs-block udev-rules fs-lib\"' >/etc/dracut.conf.d/lab.conf
	series=6.12; $older_kernel"
# Debian's cloud-init and firewalld conflict, so cloud-init writes its profiles here, and leaves.
with_apt="$with_apt
	apt-get install -y --no-install-recommends cloud-init
	echo '$network_config' >/tmp/network.yaml
	cloud-init devel net-convert --network-data /tmp/network.yaml --kind yaml --distro rhel --output-kind network-manager --directory /tmp/out
	apt-get purge -y --autoremove cloud-init
	install -m 600 /tmp/out/etc/NetworkManager/system-connections/* /etc/NetworkManager/system-connections
	apt-get install -y --no-install-recommends firewalld"

customize() {
	name_interfaces
	echo "root=/dev/vda1 ro $kernel_options" >"$tree/etc/kernel/cmdline"
	chroot "$tree" systemctl enable NetworkManager firewalld
	chroot "$tree" setfiles -F /etc/selinux/default/contexts/files/file_contexts /
	rm -f "$tree/.autorelabel"
}
