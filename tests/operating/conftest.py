import pytest

from tests.support.bot import Bot


@pytest.fixture
def bot_with(tmp_path, model):
    """The core with a model and these settings. It has no graph unless they say so."""
    plain = {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_EMBEDDING_MODEL": "none"}
    return lambda **settings: Bot(tmp_path, **model.env | plain | settings)
