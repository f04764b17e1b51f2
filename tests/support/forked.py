"""Starting `whilom` from a process that has imported it and its libraries already, which takes seconds each time.

It is still the real entry point in a process of its own, with its own environment, streams and signals.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from multiprocessing import reduction

# Graphiti reads these, some when it is imported. The tests that show that Whilom sets them start it afresh.
_GRAPHITI_SETTINGS = {"GRAPHITI_TELEMETRY_ENABLED": "false", "PYTHON_DOTENV_DISABLED": "1"}
_context = None


def enable():
    global _context
    os.environ.update(_GRAPHITI_SETTINGS)
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload(["tests.support.preload"])


def is_enabled():
    return _context is not None


class _Descriptor:
    def __init__(self, number):
        self._number = number

    def __reduce__(self):
        return _detach, (reduction.DupFd(self._number),)


def _detach(duplicate):
    return duplicate.detach()


def _main(args, streams, cwd, env, prelude):
    for number, (name, stream) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(stream, number)
        os.close(stream)
        setattr(sys, name, open(number, "w" if number else "r", buffering=1, closefd=False))  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(_GRAPHITI_SETTINGS | env)
    sys.argv = args
    exec(prelude, {})
    from bots.cli import main

    main()


class Forked:
    """The part of `subprocess.Popen` that the tests use. stdin is a pipe, and the other two are files."""

    def __init__(self, args, *, stdin, stdout, stderr, cwd, env, prelude=""):
        assert stdin == subprocess.PIPE
        reading, writing = os.pipe()
        streams = [_Descriptor(number) for number in (reading, stdout.fileno(), stderr.fileno())]
        self._process = _context.Process(target=_main, args=(args, streams, cwd, env, prelude))
        self._process.start()
        os.close(reading)
        self.args, self.pid, self.stdin = args, self._process.pid, os.fdopen(writing, "wb")

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
