"""What the process from which the tests' commands are forked does first, so that no command has to."""

import gc
import importlib
import pkgutil

from sqlalchemy import create_engine

import bots
import core
from core.storage.journal import migrations
from tests.support import warm_start  # noqa: F401

# Whilom or its libraries import these only when they need them.
_LIBRARIES = """anyio dateutil.parser filelock h11 langgraph.checkpoint.sqlite.aio openai.resources.chat rich.progress
sqlalchemy.dialects.postgresql"""


def _modules_of(package):
    names = (module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."))
    # These two kinds are scripts.
    return [name for name in names if not name.endswith(("__main__", "migrations.env"))]


for _name in [*_modules_of(core), *_modules_of(bots), *_LIBRARIES.split()]:
    importlib.import_module(_name)
with create_engine("sqlite://").begin() as _db:
    migrations.upgrade(_db, migrations.HEAD)
gc.freeze()
