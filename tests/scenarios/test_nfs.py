"""Runs on a real NFS with its default caching. A guest kernel serves it, and mounts it twice with separate caches."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import LAUNCH, TESTS, need

pytestmark = pytest.mark.extra

# The kernel is told directly what rpc.mountd would tell it: one client, which may write to /export as root.
SERVER = r"""
for module in sunrpc grace lockd nfs_acl auth_rpcgss netfs fscache dns_resolver nfs nfsv4 nfsd; do insmod modules/$module.ko; done
ip link set lo up
mkdir -p /export /shared /second /var/lib/nfs/v4recovery
mount -t tmpfs none /export
mount -t nfsd nfsd /proc/fs/nfsd
echo '-3 +4' >/proc/fs/nfsd/versions
echo 'tcp 2049' >/proc/fs/nfsd/portlist
echo 4 >/proc/fs/nfsd/threads
echo Y >/proc/fs/nfsd/v4_end_grace
never=2147483647
echo "nfsd 127.0.0.1 $never guest" >/proc/net/rpc/auth.unix.ip/channel
echo "guest /export $never 9250 65534 65534 0" >/proc/net/rpc/nfsd.export/channel
echo "guest 1 \\x00000000 $never /export" >/proc/net/rpc/nfsd.fh/channel
for place in /shared /second; do
  mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1,nosharecache 127.0.0.1:/ $place || exit 1
done
"""

# `second` runs a command as another client would, and `by_slot` is a launch that does so for a farm's second worker.
CLIENTS = r"""
cat >/bin/second <<'END'
#!/bin/sh
exec unshare -m sh -c 'mount --bind /second /shared && cd "$PWD" && exec "$@"' sh "$@"
END
cat >/bin/by_slot <<'END'
#!/bin/sh
[ "$1 $LAUNCH_RANK" = "work 1" ] || exec launch "$@"
exec second unshare -u sh -c 'hostname second && exec launch "$@"' sh "$@"
END
chmod +x /bin/second /bin/by_slot
await() { until [ -e "$1" ]; do sleep 0.1; done; }
case_() { echo "== $1"; mkdir /shared/$1; cd /shared/$1; }
export LAUNCH_STARTER=fork
"""

# The cases signal each other through /tmp, which is not on NFS.
CASES = r"""
case_ stop_after
cat >task <<'END'
if [ "$(hostname)" = guest ]; then until [ -e /tmp/second_is_busy ]; do sleep 0.1; done; exit 3; fi
echo >>/tmp/second_is_busy
until ls -d /export/stop_after/*/*/*/*/farm/0/1/queues.closed >/dev/null 2>&1; do sleep 0.1; done
END
cp /usr/local/bin/launch /tmp/launch
/tmp/launch --setup 'mv /bin/by_slot /tmp/launch' --stop-after 1 --grid n=1-20 1:2 sh task %%n%% >/dev/null 2>&1
echo "status $?, second client ran $(wc -l </tmp/second_is_busy)"

case_ rerun
launch --setup 'touch /tmp/in_setup; until [ -e /tmp/go ]; do sleep 0.1; done' --grid n=1-2 1 sh -c 'echo $0 >>/tmp/ran; [ $0 = 1 ]' %%n%% >/dev/null 2>&1 &
await /tmp/in_setup
second launch status >/dev/null
touch /tmp/go
wait $!
second launch rerun --failed >/dev/null 2>&1
echo ran $(cat /tmp/ran)

case_ cancel
second launch 1 sh -c 'sleep 1; touch /tmp/up; sleep 25' >/dev/null 2>&1 &
await /tmp/up
unshare -u sh -c 'hostname other && launch cancel' >/dev/null 2>&1
wait $!
echo "status $?"
"""


@pytest.fixture(scope="module")
def guest():
    """What each case printed, from one boot."""
    kernel = Path(os.environ.get("TEST_KERNEL", "/nonexistent"))
    need(kernel.exists() and shutil.which("qemu-system-x86_64"), "needs QEMU and the kernel that scripts/test --all unpacks")
    argv = [TESTS / "tools/numa-guest", "--kernel", kernel, "--shape", "1x2x1", "--numa", "1", "--node-mb", "768", "--timeout", "400",
            "--file", kernel.parent / "modules", "-", LAUNCH, "bash"]
    text = subprocess.run(argv, input=SERVER + CLIENTS + CASES, text=True, stdout=subprocess.PIPE, check=True).stdout
    return dict(case.strip().split("\n", 1) for case in text.split("== ")[1:])


def test_stop_after_reaches_another_client_before_its_next_task(guest):
    assert guest["stop_after"] == "status 3, second client ran 1"


def test_an_early_look_at_a_farm_does_not_make_rerun_repeat_finished_tasks(guest):
    assert guest["rerun"] == "ran 1 2 2"


def test_a_cancel_reaches_a_run_on_another_client(guest):
    assert guest["cancel"] == "status 143"
