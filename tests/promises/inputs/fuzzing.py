"""Running a property over seeded examples, and the awkward text that they are made of."""

import asyncio

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

SIGNS = [*"\\`*_~[]()<>|#+-=!&;:,.'\"{}%$@/?^ \t\n"]
SCRAPS = [
    *SIGNS,
    *("```", "~~~", "**", "__", "||", "\n\n", "    ", "- ", "> ", "# ", "1. ", "2) ", "---", "===", "](", "!["),
    *("&amp;", "&#27;", "<b>", "<@U1>", "<!here>", "@everyone", "https://a.test/", "{0}", "%s", "[bold]", "null"),
    *("a", "Tea", "7", "é", "e\u0301", "녹차", "😀", "👩\u200d🚀", "\u00a0", "\u2028", "\u202e", "\x1b[2J", "\x9b"),
]


def made_of(scraps, most=12, least=0):
    return st.lists(st.sampled_from(scraps), min_size=least, max_size=most).map("".join)


awkward = made_of(SCRAPS)
worded = made_of(SCRAPS, least=1).filter(str.strip)


@st.composite
def with_numbered_words(draw, scraps, most):
    """A text, and the words in it that occur nowhere else."""
    pieces = draw(st.lists(st.sampled_from(scraps) | st.none(), min_size=1, max_size=most))
    words = {at: f"q{at}z" for at, piece in enumerate(pieces) if piece is None}
    return "".join(words.get(at, piece) for at, piece in enumerate(pieces)), list(words.values())


def holds(reach, examples, check, *strategies):
    @seed(reach.seed)
    @settings(
        max_examples=examples * reach.times, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.tuples(*strategies))
    def run(drawn):
        reach.totals["examples"] += 1
        check(*drawn)

    run()


async def holds_in_the_loop(reach, examples, check, *strategies):
    """For an async check, beside a bot that goes on running."""
    loop = asyncio.get_running_loop()

    def waited_for(*drawn):
        asyncio.run_coroutine_threadsafe(check(*drawn), loop).result()

    await asyncio.to_thread(holds, reach, examples, waited_for, *strategies)
