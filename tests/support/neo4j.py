"""A real Neo4j on loopback, from the jars that `make install-neo4j` fetches with Maven."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).parent / "java" / "Neo4jServer.java"
CLASSPATH = Path(__file__).parents[2] / ".cache" / "neo4j.classpath"
START_SECONDS = 180
# The quick compiler alone halves the processor time of a short life.
JVM_OPTIONS = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
# Verifying the bytecode of Neo4j's own jars takes a sixth of each start.
JVM_OPTIONS += ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]
CONFIG = """\
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.memory.pagecache.size=32m
db.tx_log.preallocate=false
dbms.security.auth_enabled=true
dbms.security.auth_max_failed_attempts=0
dbms.usage_report.enabled=false
"""


def missing() -> str | None:
    """Why Neo4j cannot run here, or None if it can."""
    if not shutil.which("java"):
        return "Java is not installed: install a JDK (17 or 21) and Maven, then run `make install-neo4j`"
    jars = CLASSPATH.read_text().split(os.pathsep) if CLASSPATH.exists() else []
    if not jars or not all(Path(jar).is_file() for jar in jars):
        return "Neo4j is not installed: run `make install-neo4j`"
    return None


class Neo4jServer:
    def __init__(self, folder):
        self._folder = Path(folder).resolve()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (self._folder / "neo4j.conf").write_text(CONFIG.format(port=self.port))
        self.env = {
            "NEO4J_URI": f"bolt://127.0.0.1:{self.port}",
            "NEO4J_USERNAME": "neo4j",
            "NEO4J_PASSWORD": secrets.token_hex(8),
        }

    def start(self):
        """Start on the same port and data as before, unless running, and return once queries work."""
        if self._process:
            return
        log = self._folder / "java.log"
        arguments = [self._folder, self.env["NEO4J_PASSWORD"]]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                ["java", *JVM_OPTIONS, "-cp", CLASSPATH.read_text(), SOURCE, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        deadline = time.monotonic() + START_SECONDS
        while b"Neo4j is ready" not in log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Neo4j did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.1)

    def kill(self):
        """End the server as a crash would."""
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


@contextmanager
def neo4j_server(folder):
    server = Neo4jServer(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()
