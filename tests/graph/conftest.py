import pytest

from tests.support import falkor


@pytest.fixture
def falkor_server(tmp_path, embedded_graph):
    with falkor.falkor_server(tmp_path / "falkor") as server:
        yield server
