"""Installs Whilom into .venv. setup.sh runs it, on a Python that may have no packages yet."""

import argparse
import fcntl
import hashlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import embedded_graph
from environment import SITE_PACKAGES, VENV, pip_install

STAMP = VENV / "whilom-installed"
# The stamp's first line while no package is half-written. An environment's scripts name their folder.
WHOLE = f"{Path.cwd()}\n"
# The stamp's last line once the development tools are installed too.
WITH_TOOLS = "dev\n"
GOALS = {
    "start": "what the first answer needs; a compile of the graph database goes on in the background",
    "lint": "the packages and the development tools",
    "test": "those, and the graph database if it can be had, whatever the settings say",
    "setup": "everything, with the embedding model; retries the graph database, and fails without it",
    "reinstall": "as setup, but checks what is installed already",
}
COMPILING = "Compiling the graph database, which has no wheel for this system (a few minutes, the first time)."
COMPILING_IN_BACKGROUND = (
    "The graph database is being compiled in the background (a few minutes, the first time).\n"
    "You can use Whilom meanwhile: it learns facts from all that was said once the database is ready."
)
DOWNLOAD_MODEL = [str(VENV / "bin/python"), "scripts/embedding_model.py"]
NO_MODEL = (
    "Warning: the embedding model (WHILOM_EMBEDDING_MODEL) is missing, so Whilom recalls by keywords alone.\n"
    "Whilom tries the download again when it starts. Or run `make setup` again once huggingface.co can be reached."
)


def fingerprint() -> str:
    inputs = Path("pyproject.toml").read_bytes() + Path("constraints.txt").read_bytes()
    return f"{WHOLE}{hashlib.sha256(inputs).hexdigest()}\n"


def has_packages(goal: str) -> bool:
    python, whilom = VENV / "bin/python", VENV / "bin/whilom"
    return (
        all(path.exists() for path in (STAMP, python, whilom))
        and STAMP.read_text().startswith(fingerprint() + ("" if goal == "start" else WITH_TOOLS))
        and subprocess.run([python, "-c", ""], capture_output=True).returncode == 0
    )


def has_model() -> bool:
    """Whether the embedding model is on the disk, or the settings name no local one."""
    return subprocess.run(DOWNLOAD_MODEL, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True).returncode == 0


def is_current(goal: str) -> bool:
    if goal == "reinstall" or not has_packages(goal):
        return False
    if goal == "start":
        return not (embedded_graph.is_pending() and embedded_graph.is_wanted())
    if goal == "setup" and not has_model():
        return False
    return goal == "lint" or (embedded_graph.is_installed() and not embedded_graph.is_under_way())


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


def install_packages(uv: str, goal: str) -> None:
    """Install all but the graph database."""
    with_tools = goal != "start"
    print(f"Installing Whilom and its packages{', with the development tools' * with_tools}...")
    project = ["--editable", ".[dev]" if with_tools else "."]

    # While uv works, an interruption can leave a package that looks installed and is broken.
    STAMP.write_text("")
    outcome = subprocess.run([*pip_install(uv), "--overrides", "scripts/without-falkordblite.txt", *project])
    if outcome.returncode >= 0:
        STAMP.write_text(WHOLE)
    outcome.check_returncode()
    # A start compiles only the quarter of the files that it imports, so `make chat` is quicker without this.
    if with_tools:
        # Where Python may not write bytecode, it would otherwise compile those at every start.
        print("Compiling the libraries to bytecode...")
        subprocess.run([VENV / "bin/python", "-m", "compileall", "-qq", "-j0", SITE_PACKAGES], capture_output=True)
    STAMP.write_text(fingerprint() + WITH_TOOLS * with_tools)
    print("Whilom is installed in .venv.")


def start_graph(uv: str, goal: str, *, retry: bool) -> None:
    """Fetch the graph database or start its compile, unless that is done or under way. `retry` is for a failed one."""
    if embedded_graph.is_under_way():
        if goal != "start":
            print("Waiting for the graph database, which is being compiled in the background...")
        return
    if goal == "reinstall" and embedded_graph.is_installed():
        embedded_graph.uninstall_if_broken(uv)
    if embedded_graph.is_installed() or (embedded_graph.failure() and not retry):
        return
    if embedded_graph.start(uv, low_priority=goal == "start"):
        print(COMPILING_IN_BACKGROUND if goal == "start" else COMPILING)


def finish_graph(goal: str) -> None:
    try:
        embedded_graph.wait()
    except KeyboardInterrupt:
        sys.exit("The compile goes on in the background. `make setup` waits for it again.")
    if embedded_graph.is_installed():
        print("The graph database is ready.")
        return
    failure = embedded_graph.failure() or "The graph database's compile was interrupted. `make setup` starts it again."
    print(f"{failure}\nWhilom still runs without it: it answers and recalls messages, but learns no facts.")
    if goal != "test" and failure != embedded_graph.UNSUPPORTED:
        sys.exit(1)


def download_model() -> None:
    if not has_model():
        # At Ctrl-C the download would print a traceback. It ignores the signal instead, and `run` kills it.
        download = subprocess.run(DOWNLOAD_MODEL, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
        print("The embedding model is ready." if download.returncode == 0 else NO_MODEL)


@contextmanager
def setup_lock() -> Iterator[None]:
    with Path(__file__).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for the set-up that is already running in this folder...")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(uv: str, goal: str) -> None:
    with setup_lock():
        if changed := not has_packages("start"):
            prepare_environment()
        if goal == "reinstall" or not has_packages(goal):
            install_packages(uv, goal)
        if goal == "lint":
            return
        everything = goal in ("setup", "reinstall")
        if with_graph := goal == "test" or embedded_graph.is_wanted():
            start_graph(uv, goal, retry=changed or everything)
        elif goal != "start":
            print("The embedded graph database is left out: the settings name a graph server, or turn it off.")
    # Without the lock, so that `make chat` does not wait with these. Whilom itself reports a failure when it starts.
    if everything:
        download_model()
    if with_graph and goal != "start":
        finish_graph(goal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goal", choices=GOALS, help=". ".join(f"{name}: {what}" for name, what in GOALS.items()))
    parser.add_argument("--uv", default="uv", help="the uv to install with")
    parser.add_argument("--is-current", action="store_true", help="only say by the exit status whether all is done")
    options = parser.parse_args()
    if options.is_current:
        sys.exit(not is_current(options.goal))
    install(options.uv, options.goal)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed for the reason above. Once that is fixed, run the same command again.")
    except KeyboardInterrupt:
        sys.exit("The set-up was interrupted. The same command will finish it.")
