"""The `whilom` command. Each subcommand imports its libraries when it runs, so that `--help` needs none."""

import gc
import os


def main() -> None:
    gc.disable()  # Imports make many objects and little garbage. `runner.as_command` turns collection on again.
    # Otherwise each of NumPy's threads spins for about a tenth of a second after its import.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Otherwise Pydantic reads the metadata of every installed package in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from bots.cli.app import app

    try:
        app(prog_name="whilom")
    finally:
        gc.freeze()  # Skips the collections at shutdown, which would walk every library's objects.
