import pytest

from tests.promises.chats.steps import Chat
from tests.promises.chats.world import World


@pytest.fixture
def chat(tmp_path, model, embedded_graph):
    with Chat(World(tmp_path, model)) as running:
        yield running
