#!/busybox sh
# shellcheck shell=sh
# The guest's first process: mounts its disk and the host's /usr, and hands over to guest.sh.
set -e
/busybox mkdir -p /bin /dev /new
/busybox --install -s /bin
PATH=/bin
mount -t devtmpfs none /dev
modprobe -a virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /new
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 usr /new/usr
mount --move /dev /new/dev
exec switch_root /new /bin/bash /sb/guest.sh boot
