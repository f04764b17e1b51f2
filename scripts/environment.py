"""The virtual environment that the set-up fills, and how to run things in it."""

import os
import subprocess
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

VENV = Path(".venv")
SITE_PACKAGES = VENV / f"lib/python{sysconfig.get_python_version()}/site-packages"
_NICENESS = 10


def pip_install(uv: str) -> list[str]:
    return [uv, "pip", "install", "--python", str(VENV), "--constraint", "constraints.txt"]


def start_detached(
    arguments: Sequence[str], *, low_priority: bool, pass_fds: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Run the environment's Python so that it outlives the terminal, misses its Ctrl-C and keeps no pipe open."""
    return subprocess.Popen(
        [VENV / "bin/python", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=pass_fds,
        start_new_session=True,
        preexec_fn=_lower_priority if low_priority else None,
    )


def _lower_priority() -> None:
    os.nice(_NICENESS)
    # Most Linux desktops share the CPU between sessions first, where a process's own niceness counts for nothing.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
