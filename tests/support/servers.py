"""Tests of a server that is not installed are skipped by name, except in CI, where that is a failure."""

import os

import pytest


def require(server, missing):
    if missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{server} is not available: {missing}")
