import pytest

from tests.discord.stage import staged


@pytest.fixture(scope="package")
def shared_stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("discord"), WHILOM_LOG_LEVEL="debug") as stage:
        yield stage


@pytest.fixture
def stage(shared_stage):
    """One running bot serves many tests. Each has people and channels of its own."""
    yield shared_stage
    for fault in shared_stage.discord.rest.faults:
        fault.released = True
    shared_stage.model.reset()
    shared_stage.check_invariants()


@pytest.fixture
def discord(stage):
    return stage.discord


@pytest.fixture
def model(stage):
    return stage.model


@pytest.fixture
def ann(discord):
    return discord.person("Ann")


@pytest.fixture
def bob(discord):
    return discord.person("Bob")


@pytest.fixture
def general(discord):
    return discord.channel()


@pytest.fixture
def dm(discord, ann):
    return discord.dm(ann)
