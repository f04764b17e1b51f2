"""A real PostgreSQL on loopback, from the machine's own binaries."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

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
        self._folder = folder
        # PostgreSQL refuses to run as root.
        self._user = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, **self._user)
        self._run("initdb", "-U", "whilom", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")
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
        self._run("pg_ctl", "start", "-l", "server.log")

    def kill(self):
        """End the server as a crash would."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-m", "immediate")

    def _execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            db.execute(statement)

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def postgres_server(*, durable=False):
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="whilom-postgres-") as folder:
        server = PostgresServer(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.kill()
