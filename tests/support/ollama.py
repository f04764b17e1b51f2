"""A real Ollama on loopback, serving a tiny model. `make install-ollama` runs this module to fetch both."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "ollama"
IMPORTED = CACHE / "imported"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = "smollm2"
START_SECONDS = 60
# The template has no place for tools, so Ollama refuses a request that offers them.
MODELFILE = '''\
FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx 8192
'''


@dataclass(frozen=True)
class Ollama:
    address: str
    log: Path

    @property
    def env(self):
        """No key and no model name: a local server with one model needs neither."""
        return {"OPENAI_BASE_URL": f"http://{self.address}/v1"}

    def statuses(self):
        """The HTTP status of each chat completion so far, from Ollama's own log."""
        lines = self.log.read_text(errors="replace").splitlines()
        return [int(line.split("|")[1]) for line in lines if '"/v1/chat/completions"' in line and "[GIN]" in line]


def program():
    return shutil.which("ollama", path=CACHE / "env" / "bin") or shutil.which("ollama")


def missing() -> str | None:
    """Why Ollama cannot run here, or None if it can."""
    return None if program() and IMPORTED.exists() else "Ollama is not installed: run `make install-ollama`"


def environment(address, home):
    # Its own home and models keep it apart from an Ollama that the developer uses.
    own = {"HOME": str(home), "OLLAMA_MODELS": str(CACHE / "models"), "OLLAMA_HOST": address}
    return os.environ | own | {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NUM_PARALLEL": "1"}


@contextmanager
def ollama_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Ollama(f"127.0.0.1:{port}", Path(folder) / "ollama.log")
    with server.log.open("wb") as log:
        process = subprocess.Popen(
            [program(), "serve"],
            env=environment(server.address, folder),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while b"Listening on" not in server.log.read_bytes():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Ollama did not start:\n{server.log.read_text(errors='replace')}")
            time.sleep(0.1)
        yield server
    finally:
        # The model runs in a child of the server.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def install_program():
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not conda:
        sys.exit("Ollama is missing: install it (https://ollama.com) or micromamba, then run this again.")
    print("Fetching Ollama from conda-forge...", flush=True)
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run([conda, "create", "-qy", "-p", CACHE / "env", *channel, "ollama=0.24.*=cpu*"], check=True)


def import_model():
    from huggingface_hub import snapshot_download

    print(f"Fetching {REPOSITORY} (270 MB)...", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder) / "weights"
        wanted = ["model.safetensors", "*config.json", "tokenizer.json", "special_tokens_map.json"]
        snapshot_download(REPOSITORY, local_dir=weights, allow_patterns=wanted, ignore_patterns="*/*")
        (weights / "Modelfile").write_text(MODELFILE)
        with ollama_server(folder) as server:
            create = [program(), "create", MODEL]
            subprocess.run(create, cwd=weights, env=environment(server.address, folder), check=True)
    IMPORTED.touch()


if __name__ == "__main__":
    CACHE.mkdir(parents=True, exist_ok=True)
    if not program():
        install_program()
    if not IMPORTED.exists():
        import_model()
