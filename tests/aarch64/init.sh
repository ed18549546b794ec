#!/bin/busybox sh
# shellcheck shell=dash
# The emulated machine's first process: does the runs as an ordinary user, and sends their files out.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /etc /proc /sys /results /tmp
chmod 777 /results /tmp
mount -t devtmpfs none /dev
mount -t proc none /proc
mount -t sysfs none /sys
# Linux's own default.
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
start-stop-daemon --start --chuid 1000:1000 --name runs --startas /bin/sh -- /runs.sh
# The port is closed only when it has sent everything.
(stty raw && tar -cz results) <>/dev/ttyS0 >&0
poweroff -f
