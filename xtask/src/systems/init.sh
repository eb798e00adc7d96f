# The first process of the AArch64 machine. It runs the tests, builds Lua twice, and turns the machine off.
export PATH=/autocache:/usr/bin:/bin:/usr/sbin:/sbin HOME=/root
set -e
trap 'busybox poweroff -f' EXIT

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /tmp
busybox ip link set lo up
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

# What the packages' own scripts would have made.
ln -sf gcc /usr/bin/cc
ln -sf g++ /usr/bin/c++
ln -sf mawk /usr/bin/awk
ln -s /bin/* /usr/bin/ 2>/dev/null || true
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >/etc/passwd
ldconfig

uname -srm
xargs -a /autocache/filters /autocache/deps/suite --color=never --test-threads=2 | cat
[ "${PIPESTATUS[0]}" = 0 ]

if [ -d /autocache/lua ]; then
    for checkout in first second; do
        cp -r /autocache/lua /tmp/$checkout
        cd /tmp/$checkout
        autocache make -s -j2 CFLAGS=-O0
        build/lua primes.lua
    done
    autocache report
    autocache report --json | python3 -c 'import json, sys; r = json.load(sys.stdin); assert r["hits"] and not r["misses"] + r["bypasses"]'
    cmp /tmp/first/build/lua /tmp/second/build/lua
fi
echo "aarch64: all passed"
