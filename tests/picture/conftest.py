from tests.carry.conftest import away

__all__ = ["away"]
