import pytest

from tests.support.model import ScriptedModel
from tests.support.process import Installation


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def installation(tmp_path):
    """The real `whilom` command on an empty data folder, with no model until `model.env` is added."""
    with Installation(tmp_path / "whilom") as fresh:
        yield fresh
