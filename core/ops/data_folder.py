"""Keep the data folder readable by its owner only."""

import logging
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from core.domain.errors import SetupError

log = logging.getLogger(__name__)

_GROUP_AND_OTHER_BITS = 0o077
_OWN_FOLDERS = ("graph", "locks")


def restrict_permissions(folder: Path) -> None:
    """Close an existing folder to other users, such as one copied from another machine. A missing one is ignored."""
    require_dedicated_folder(folder)
    for path in find_exposed_paths(folder):
        try:
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_GROUP_AND_OTHER_BITS)
        except FileNotFoundError:
            pass  # Another process has removed it.
        except OSError as error:
            log.warning("Others can read %s (%s). Give it to the user that runs Whilom.", path, error.strerror)


def require_dedicated_folder(folder: Path) -> None:
    with suppress(OSError):
        if folder.stat().st_mode & stat.S_ISVTX or folder.resolve() == Path(folder.anchor):
            raise SetupError(
                f"WHILOM_DATA_DIR: {folder} is shared by all users, and cannot be closed to them. "
                f"Name a folder of its own, such as {folder / 'whilom'}."
            )


def find_exposed_paths(folder: Path) -> list[Path]:
    exposed = []
    if sys.platform != "win32" and os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises if it may not look)
        for path in _own_paths(folder.resolve()):
            with suppress(OSError):
                mode = path.lstat().st_mode
                if mode & _GROUP_AND_OTHER_BITS and not stat.S_ISLNK(mode):
                    exposed.append(path)
    return exposed


def _own_paths(folder: Path) -> Iterator[Path]:
    """List the top-level files and Whilom's own subfolders only, since the operator may have named a home folder."""
    for parent, folders, files in folder.walk():
        if parent == folder:
            folders[:] = [name for name in folders if name in _OWN_FOLDERS]
        yield from [parent, *(parent / name for name in files)]
