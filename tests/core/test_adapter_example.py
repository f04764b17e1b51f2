"""The adapter in docs/adapters.md, as it stands there."""

import re
from pathlib import Path

from tests.support.adapter import check_adapter


async def test_the_documented_adapter_answers_and_remembers(bot):
    page = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text(encoding="utf-8")

    await check_adapter(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], bot.assistant)
