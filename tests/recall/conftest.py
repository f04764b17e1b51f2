from contextlib import AsyncExitStack

import pytest

from tests.recall.person import Person


@pytest.fixture
async def person(tmp_path):
    """Opens Ann's memory with these settings. Opening it again is a restart."""
    async with AsyncExitStack() as stack:

        async def open_with(**env):
            await stack.aclose()
            return await stack.enter_async_context(Person.open(tmp_path, **env))

        yield open_with


@pytest.fixture
async def ann(person):
    return await person()


@pytest.fixture(params=["with vectors", "by words alone"])
async def either(person, request):
    return await person(**({} if request.param == "with vectors" else {"WHILOM_EMBEDDING_MODEL": "none"}))
