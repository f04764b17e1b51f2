"""A FalkorDB server with its stock settings and a password, on loopback, from falkordblite's binaries."""

import secrets
import socket
import subprocess
from contextlib import contextmanager, suppress

import redis

from core.storage.graph import embedded
from tests.support.waiting import wait_until


class FalkorServer:
    def __init__(self, folder, with_module=True):
        self.folder = folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = None
        self._with_module = with_module
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.password = secrets.token_hex(8)
        self.address = {"host": "127.0.0.1", "port": self.port, "password": self.password}
        self.env = {"FALKORDB_URL": f"falkor://:{self.password}@127.0.0.1:{self.port}"}

    def start(self):
        """Start on the same port and data as before, and return once it answers."""
        server, module = embedded.find_embedded_binaries()
        command = [server, "--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password]
        command += ["--crash-log-enabled", "no", *(["--loadmodule", module] if self._with_module else [])]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        with suppress(redis.ConnectionError), redis.Redis(**self.address, retry=None) as client:
            return client.ping()

    def kill(self):
        """End the server as a crash would."""
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def falkor_server(folder, with_module=True):
    server = FalkorServer(folder, with_module)
    try:
        server.start()
        yield server
    finally:
        server.kill()
