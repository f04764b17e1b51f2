"""Installs Whilom into .venv. setup.sh runs it, on a Python that may have no packages yet."""

import argparse
import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

from embedded_graph import install_embedded_graph

VENV = Path(".venv")
STAMP = VENV / "whilom-installed"
# The stamp's first line while no package is half-written. An environment's scripts name their folder.
WHOLE = f"{Path.cwd()}\n"


def fingerprint() -> str:
    inputs = Path("pyproject.toml").read_bytes() + Path("constraints.txt").read_bytes()
    return f"{WHOLE}{hashlib.sha256(inputs).hexdigest()}\n"


def is_current() -> bool:
    python, whilom = VENV / "bin/python", VENV / "bin/whilom"
    return (
        all(path.exists() for path in (STAMP, python, whilom))
        and STAMP.read_text() == fingerprint()
        and subprocess.run([python, "-c", ""], capture_output=True).returncode == 0
    )


def fault_of_environment() -> str | None:
    # setup.sh picks the environment's own Python whenever that one is suitable.
    if Path(sys.prefix).resolve() != VENV.resolve():
        return "its Python is too old or does not run"
    if STAMP.exists() and not STAMP.read_text().startswith(WHOLE):
        return "it was moved, or its set-up was interrupted"
    return None


def prepare_environment() -> None:
    if VENV.exists():
        if not (fault := fault_of_environment()):
            return
        print(f"Replacing .venv: {fault}.")
    print(f"Creating .venv with Python {sys.version.split()[0]}...")
    subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", VENV], check=True)


def install(uv: str) -> None:
    prepare_environment()
    print("Installing Whilom and its packages (the first time, about 150 MB to download)...")
    pip_install = [uv, "pip", "install", "--python", str(VENV), "--constraint", "constraints.txt"]
    overrides = ["--overrides", "scripts/without-falkordblite.txt"]

    # While uv works, an interruption can leave a package that looks installed and is broken.
    STAMP.write_text("")
    # Where Python may not write bytecode, it would otherwise compile every library at every start.
    outcome = subprocess.run([*pip_install, *overrides, "--compile-bytecode", "--editable", ".[dev]"])
    if outcome.returncode >= 0:
        STAMP.write_text(WHOLE)
    outcome.check_returncode()

    install_embedded_graph(uv, pip_install, VENV)
    STAMP.write_text(fingerprint())
    print("Whilom is installed in .venv.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uv", default="uv", help="the uv to install with")
    parser.add_argument("--again", action="store_true", help="install even if nothing has changed")
    parser.add_argument("--is-current", action="store_true", help="only say so, by the exit status")
    options = parser.parse_args()
    if options.is_current:
        sys.exit(not is_current())

    with Path(__file__).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for the set-up that is already running in this folder...")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if options.again or not is_current():
            install(options.uv)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed for the reason above. Once that is mended, run the same command again.")
    except KeyboardInterrupt:
        sys.exit("The set-up was interrupted. The same command will finish it.")
