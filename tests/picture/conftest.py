from tests.exports.conftest import away

__all__ = ["away"]
