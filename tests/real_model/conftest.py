import pytest

from tests.support import ollama as server
from tests.support.servers import require

# These take minutes, so they run only when their files are named, as `make test-real-model` does.
collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    require("Ollama", server.missing())
    with server.ollama_server(tmp_path_factory.mktemp("ollama")) as running:
        yield running
