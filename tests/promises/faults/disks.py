"""A disk that fills under a running Whilom."""

import resource
import subprocess
from contextlib import contextmanager, suppress

import psutil

from tests.support.waiting import wait_until


@contextmanager
def small_disk(folder):
    """A file system of its own at that place, where this user may mount one."""
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m,mode=700", "tmpfs", folder]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def full_disk(rig):
    return (_filled if rig.installation.data.is_mount() else _no_writes)(rig)


@contextmanager
def _filled(rig):
    """The write-ahead logs are emptied first, since they would be written over in place."""
    ballast = rig.installation.data / "ballast"
    wait_until(lambda: rig.installation.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        ballast.unlink()


@contextmanager
def _no_writes(rig):
    """Where nothing can be mounted, no file may hold a byte."""
    whilom = psutil.Process(rig.running["whilom"].process.pid)
    usual = whilom.rlimit(resource.RLIMIT_FSIZE)

    def limit(to):
        for process in filter(None, [whilom, rig.embedded_graph()]):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, to)

    limit((0, usual[1]))
    try:
        yield
    finally:
        limit(usual)
