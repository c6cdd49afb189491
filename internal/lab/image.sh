#!/bin/sh
# Builds a guest's disk. Runs as root.
# usage: image.sh OUT OWNER KERNEL-OPTIONS
# OUT already holds recipe.sh, the ssh keys "login" and "host", and a folder "src" with what the recipe builds.
set -eu
out=$1
owner=$2
kernel_options=$3
tree=$out/tree
# A recipe may set these two: a script that runs in the tree while it still has apt's lists, and "yes" for a disk that UEFI boots.
with_apt=true
uefi=no
# shellcheck source=debian.sh
. "$out/recipe.sh"
trap 'rm -rf --one-file-system "$tree"; chown -R "$owner" "$out"' EXIT
trap 'exit 130' INT TERM HUP

# depmod reads every module, and takes most of a minute over them under emulation.
unused_modules=$(for dir in sound net/wireless net/mac80211 net/bluetooth fs/xfs fs/ocfs2 fs/btrfs fs/smb drivers/gpu drivers/media \
	drivers/net/wireless drivers/usb drivers/net/usb drivers/iio drivers/hid drivers/hwmon drivers/staging drivers/platform \
	drivers/input drivers/comedi drivers/mtd drivers/video drivers/ata; do
	echo "path-exclude=*/modules/*/kernel/$dir/*"
done)

# The default initramfs holds every driver, and takes minutes to pack under emulation.
# shellcheck disable=SC2016
WITH_APT=$with_apt mmdebstrap --verbose --mode=root --variant=apt --architectures=amd64 \
	--include=systemd-sysv,udev,dbus,kmod,iproute2,openssh-server,libpam-systemd,procps,pciutils,sudo \
	--include="zstd,e2fsprogs,$packages" \
	--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt="$unused_modules" \
	--setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
	--setup-hook='printf "MODULES=list\nRESUME=none\n" > "$1/etc/initramfs-tools/conf.d/lab"' \
	--setup-hook='mkdir -p "$1/usr/share/initramfs-tools/modules.d"' \
	--setup-hook='printf "virtio_pci\nvirtio_blk\next4\ncrc32c_generic\n" > "$1/usr/share/initramfs-tools/modules.d/lab"' \
	--customize-hook="sync-in '$out/src' /usr/src" \
	--customize-hook='chroot "$1" sh -ec "$WITH_APT"' \
	"$suite" "$tree" </dev/null

echo "I: configuring the machines"
# With these, apt on the host can fetch exactly what a guest lacks.
mkdir -p "$out/apt/etc/apt"
cp -r "$tree/etc/apt/sources.list" "$tree/etc/apt/trusted.gpg.d" "$out/apt/etc/apt/"
cp "$tree/var/lib/dpkg/status" "$out/apt/status"
echo 'deb [trusted=yes] file:/srv/packages ./' >"$tree/etc/apt/sources.list"

mkdir -p "$tree/srv/packages"
cat >"$tree/etc/fstab" <<END
/dev/vda1 / ext4 defaults 0 0
/dev/vdb /srv/packages ext4 ro,nofail 0 0
END
cat >"$tree/etc/default/grub" <<END
GRUB_DEFAULT=0
GRUB_TIMEOUT=0
GRUB_DISTRIBUTOR=Debian
GRUB_TERMINAL=console
GRUB_DISABLE_LINUX_UUID=true
GRUB_CMDLINE_LINUX="$kernel_options"
END

echo '127.0.0.1 localhost' >"$tree/etc/hosts"
for n in 1 2 3; do
	echo "192.0.2.$n node$n" >>"$tree/etc/hosts"
done
: >"$tree/etc/resolv.conf"
echo node >"$tree/etc/hostname"
# Without user@.service, each login is seconds quicker.
chroot "$tree" systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service \
	fstrim.timer dpkg-db-backup.timer user@.service

rm -f "$tree"/etc/ssh/ssh_host_*
install -m 600 "$out/host" "$tree/etc/ssh/ssh_host_ed25519_key"
# The default key exchange costs seconds under emulation.
printf 'HostKey /etc/ssh/ssh_host_ed25519_key\nKexAlgorithms curve25519-sha256\nPasswordAuthentication no\n' \
	>"$tree/etc/ssh/sshd_config.d/lab.conf"
echo "node?,192.0.2.* $(cat "$out/host.pub")" >"$tree/etc/ssh/ssh_known_hosts"
chroot "$tree" useradd --create-home --shell /bin/bash admin
echo 'admin ALL=(ALL:ALL) NOPASSWD: ALL' >"$tree/etc/sudoers.d/admin"
for home in root home/admin; do
	install -d -m 700 "$tree/$home/.ssh"
	install -m 600 "$out/login" "$tree/$home/.ssh/id_ed25519"
	install -m 600 "$out/login.pub" "$tree/$home/.ssh/authorized_keys"
done
chroot "$tree" chown -R admin: /home/admin
if [ "$uefi" = yes ]; then
	mkdir -p "$tree/boot/efi"
	echo '/dev/vda2 /boot/efi vfat umask=0077 0 0' >>"$tree/etc/fstab"
fi
customize

echo "I: writing the disk"
cp "$tree"/boot/vmlinuz-* "$out/vmlinuz"
cp "$tree"/boot/initrd.img-* "$out/initrd"
# Partitioned, so that a guest can install GRUB and boot a kernel of its own.
if [ "$uefi" = yes ]; then
	truncate -s 8707M "$out/disk.raw"
	printf 'label: gpt\nstart=1MiB, size=8GiB, type=linux\nsize=512MiB, type=uefi\n' | sfdisk --quiet "$out/disk.raw"
	mkfs.vfat -F 32 -s 8 --offset $((8193 * 2048)) "$out/disk.raw" $((512 * 1024))
else
	truncate -s 8193M "$out/disk.raw"
	echo 'start=2048, type=83, bootable' | sfdisk --quiet "$out/disk.raw"
fi
mke2fs -q -t ext4 -E offset=1048576 -d "$tree" "$out/disk.raw" 8G
