#!/bin/bash
# Runs the transfer suite and `baton perf` on UCX over verbs, with Debian's kernel and its Soft-RoCE driver in QEMU.
# The guest is emulated, has no network card, and sees this machine's files read-only.
#
#   apt-get install qemu-system-x86 busybox-static iproute2
#   make test
#   scripts/soft_roce.sh [GTEST_FILTER]
set -euo pipefail

# With verbs alone, UCX has no TCP port for that test to find.
filter=${1:-"*/ucx:-*StayOnLoopback*"}
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/soft-roce
mkdir -p "$work/image"/{bin,proc,sys,dev,host}
cd "$work"

if [ ! -e vmlinuz ]; then
    apt-get download "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')"
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x -C image --wildcards './boot/vmlinuz-*' \
        '*/kernel/drivers/virtio' '*/kernel/*/9p' '*/kernel/fs/netfs' '*/kernel/fs/fscache' '*/kernel/crypto/crc32*' \
        '*/kernel/drivers/infiniband/'{core,sw/rxe} '*/kernel/net/*udp_tunnel*' '*/kernel/drivers/net/dummy*'
    mv image/boot/vmlinuz-* vmlinuz
fi
cp "$(command -v busybox)" image/bin

cat > image/job <<EOF
set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
ip link set lo up
ip address add 192.0.2.1/24 dev dummy0
ip link set dummy0 up
rdma link add rxe0 type rxe netdev dummy0
ulimit -l unlimited
export UCX_TLS=rc UCX_NET_DEVICES=rxe0:1 UCX_MEM_EVENTS=n BATON_TEST_LIBRARY=ucx
cd ${root@Q}/build/release
UCX_LOG_LEVEL=info ./baton perf kv_blocks --transport ucx --pool 8MiB --rounds 2 | grep -v DIAG
tests/transfer/transfer_test --gtest_color=no --gtest_filter=${filter@Q}
rdma statistic show link rxe0/1
EOF

cat > image/init <<'EOF'
#!/bin/busybox sh
/bin/busybox --install -s /bin
depmod
modprobe -a virtio_pci 9pnet_virtio 9p crc32_generic dummy rdma_rxe
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/shm
mount -t tmpfs tmpfs /host/dev/shm
ln -s /proc/self/fd /host/dev/fd
# Unlike chroot, this leaves the tests free to make namespaces.
job=$(cat /job)
exec switch_root /host /bin/bash -c 'bash -o pipefail -c "$0"; echo "status $?"; echo o > /proc/sysrq-trigger; sleep 60' "$job"
EOF
chmod +x image/init
(cd image && find . | busybox cpio -o -H newc) > initrd

qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 4G -nic none -display none -serial stdio -no-reboot \
    -kernel vmlinuz -initrd initrd -append 'console=ttyS0 quiet panic=-1 mitigations=off' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap < /dev/null | tee log
grep -q '^status 0' log
