"""A real PostgreSQL on loopback, from the machine's own binaries."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.waiting import wait_until

PASSWORD = "p@ss word"
_numbers = itertools.count(1)


def binaries():
    on_path = shutil.which("initdb")
    folders = [Path(on_path).parent] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    return next((folder for folder in reversed(folders) if (folder / "initdb").exists()), None)


def missing():
    return None if binaries() else "PostgreSQL is not installed: install Debian's postgresql, or put initdb on PATH"


class PostgresServer:
    def __init__(self, folder, durable):
        self._folder, self._process = folder, None
        # PostgreSQL refuses to run as root.
        self._user = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, **self._user)
        # MD5, since SCRAM is slow on purpose, at every connection.
        self._run("initdb", "-U", "whilom", "-A", "md5", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")
        settings = {"port": self.port, "listen_addresses": "'127.0.0.1'", "unix_socket_directories": "''"}
        settings |= {"max_connections": 200, "fsync": "on" if durable else "off"}
        with (folder / "data" / "postgresql.conf").open("a") as config:
            config.writelines(f"{name} = {value}\n" for name, value in settings.items())

    def url(self, database):
        return f"postgresql://whilom:p%40ss%20word@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test{next(_numbers)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def start(self):
        """Start on the same port and data as before, and return once it answers."""
        with (self._folder / "server.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
            command = [binaries() / "postgres", "-D", "data"]
            self._process = subprocess.Popen(command, cwd=self._folder, **streams, **self._user)
        wait_until(self._answers)

    def kill(self):
        """kill -9 of all its processes."""
        server = psutil.Process(self._process.pid)
        server.suspend()  # So that it starts no more of them.
        wait_until(lambda: server.status() == psutil.STATUS_STOPPED)
        children = server.children()
        for process in (server, *children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        wait_until(lambda: all(map(_has_ended, children)))

    def stop(self):
        """At once, but it gives its shared memory back."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "server.log").read_text()
        with suppress(psycopg.OperationalError):
            self._execute("SELECT 1")
            return True

    def _execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            db.execute(statement)

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def postgres_server(*, durable=False):
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="whilom-postgres-") as folder:
        server = PostgresServer(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.stop()
