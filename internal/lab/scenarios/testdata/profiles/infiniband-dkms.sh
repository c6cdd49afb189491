# Follows the recipe of the practice machines. Debian 12 on its last kernel but one, with the simulated InfiniBand card under DKMS. No kernel brings a driver for the card.
packages=initramfs-tools,grub2-common,grub-pc-bin
dkms_conf='PACKAGE_NAME=ib_qib
PACKAGE_VERSION=1
AUTOINSTALL=yes
BUILT_MODULE_NAME[0]=ib_qib
DEST_MODULE_LOCATION[0]=/updates/dkms'
with_apt="echo 'path-exclude=*/drivers/infiniband/hw/qib/*' >/etc/dpkg/dpkg.cfg.d/no-qib
	series=6.1.0; $older_kernel
	apt-get install -y --no-install-recommends dkms xz-utils
	mv /usr/src/softib /usr/src/ib_qib-1
	sh /usr/src/ib_qib-1/add-rxe.sh
	echo '$dkms_conf' >/usr/src/ib_qib-1/dkms.conf
	dkms install ib_qib/1 -k \$release"
