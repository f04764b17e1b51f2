"""What leaves the machine, and what reaches the log."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from core.config.settings import Settings
from core.llm.embedding import choose_embedder
from tests.support.model import Status, extract, repeat_memories

# It refuses the connection as well, so that a failing test sends nothing either.
WATCH_THE_NETWORK = """
import sys

def watch(event, args):
    address = args[1] if event == "socket.connect" else args if event == "socket.getaddrinfo" else None
    if isinstance(address, tuple):
        host = address[0].decode() if isinstance(address[0], bytes) else address[0]
        with open("contacted.txt", "a") as record:
            print(f"{host}:{address[1]}", file=record)
        if host != "127.0.0.1":
            raise OSError("not on loopback")

sys.addaudithook(watch)
"""


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.asked.append(self.path)
        self.send_error(403)

    do_GET = do_HEAD = do_POST = refuse

    def log_message(self, *_):
        pass


@pytest.fixture
def refusing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
async def downloaded_embedder():
    await choose_embedder(Settings()).embed(["Whilom"])


def test_only_the_model_server_is_contacted_and_no_words_reach_the_debug_log(
    installation, model, refusing, embedded_graph, downloaded_embedder
):
    def quoting_failure(otherwise):
        return lambda call: (
            Status(400, f"Cannot take: {call.prompt}") if "Xylophonist" in call.prompt else otherwise(call)
        )

    model.reply, model.extraction = quoting_failure(repeat_memories), quoting_failure(extract)
    installation.before_start(WATCH_THE_NETWORK)
    installation.env |= model.env | {"WHILOM_LOG_LEVEL": "debug", "OPENAI_API_KEY": "sk-Quokka", "OPENAI_LOG": "debug"}
    installation.env |= {"GRAPHITI_TELEMETRY_ENABLED": "true", "WHILOM_CHAT_LEARN_SECONDS": "120"}
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        tracing = {"TRACING_V2": "true", "API_KEY": "key", "ENDPOINT": refusing.url}
        installation.env |= {f"{prefix}_{name}": value for name, value in tracing.items()}
    lines = ["I live in Ouagadougou", "/remember I like rooibos", "/recall rooibos", "I am a Xylophonist"]

    running = installation.start("chat", "--user", "Zebedee")
    for line in lines:
        running.ask(line)
    running.wait_for_log("will be tried again", 60)

    assert running.stop() == 0
    assert "User lives in Ouagadougou" in installation.facts("terminal:zebedee")
    assert set((installation.folder / "contacted.txt").read_text().split()) == {f"127.0.0.1:{model.port}"}
    assert refusing.asked == []
    log = running.stderr + (installation.data / "graph" / "server.log").read_text()
    assert [word for word in ("Ouagadougou", "rooibos", "Xylophonist", "Zebedee", "Quokka") if word in log] == []


def test_without_the_embedding_model_it_says_so_and_recalls_by_keywords(installation, model, refusing, embedded_graph):
    cache = str(installation.folder / "models")
    installation.env |= model.env | {"HF_ENDPOINT": refusing.url, "HF_HOME": cache, "HF_HUB_CACHE": cache}
    installation.env |= {"HF_HUB_OFFLINE": "0", "WHILOM_CHAT_LEARN_SECONDS": "120"}

    done = installation.run("chat", "--user", "ann", input="I live in Seoul\n/recall Seoul")

    assert done.returncode == 0
    assert refusing.asked
    assert done.stderr.count("Recall goes by keywords") == 1
    assert "Traceback" not in done.stderr
    assert "in Seoul" in done.stdout.partition("Here's what I remember")[2]
    assert installation.facts("terminal:ann") == ["User lives in Seoul"]
