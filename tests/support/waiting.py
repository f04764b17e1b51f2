"""Waiting for a condition. The deadlines are generous, and only a failing test reaches them."""

import asyncio
import inspect
import time


def wait_until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.03)
    return value


async def eventually(condition, seconds=60, first_pause=0.03):
    """As `wait_until`, inside an event loop. The condition may be async."""
    deadline, pause = time.monotonic() + seconds, first_pause
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(pause)
        pause = min(pause * 2, 0.03)
