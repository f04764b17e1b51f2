import pytest

from tests.promises.chats.steps import Chat, TeamChat
from tests.promises.chats.team_world import TeamWorld
from tests.promises.chats.world import World


@pytest.fixture
def chat(tmp_path, model, embedded_graph):
    with Chat(World(tmp_path, model)) as running:
        yield running


@pytest.fixture
def team(tmp_path, model, embedded_graph):
    with TeamChat(TeamWorld(tmp_path, model)) as running:
        yield running
