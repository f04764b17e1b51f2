"""How well Whilom learns with your own model: what it holds, what it ends, and what that costs.

    python -m benchmarks.learning [FILE] [--import] [--questions] [--out RESULT]
    python -m benchmarks.learning --rejudge RESULT

FILE holds labelled chats. chats.json (the default) and the two other sets beside this module are model-written and
model-labelled. Each chat is played through Whilom in a scratch folder, with the model settings of your environment or
`.env`. The result is saved, a judge model labels it with one request a person, and code counts the labels.

A fact is *held* if it has neither been ended nor lapsed by its date at the time of the person's first question. Every
other stored fact is an *ending*, so a plan that lapsed by its date is one. Stored messages do not count as facts.

True facts held
    Of the `current` labels, those that held facts state, alone or together, with all their names, numbers and dates.
    Only the date on which a lasting state began may be missing.
Held facts that are true and worth keeping
    Of the held facts, those that are not false, stale, trivial, unclear by themselves or a repeat of another.
Due endings made
    Of the `ended` labels, those that no held fact still asserts. That includes the ones that were never learned in the
    first place, which are also counted separately.
Endings that are wrong
    Of the endings, those whose fact was still true when it was ended or lapsed, even if another fact restates it. The
    reason that Whilom recorded is shown but not scored.
Model calls a message, prompt characters a message
    The requests that learning made, and the characters of their message contents, schemas and tools, divided by the
    number of the person's own messages. Retries that the server answered count. Start-up probes, refused requests,
    embeddings, questions and judging do not.
`never` claims held
    Of the `never` labels, those that a held fact asserts.
Questions answered correctly
    With --questions, the answers that give all of the labelled answer and do not assert the labelled wrong one. Each
    question is asked at its own time on a fresh copy of the memory.

The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import logging
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from pydantic import SecretStr

from benchmarks.learning.formats import DEFAULT_CHATS, Chats, Run, read
from benchmarks.learning.judge import judge
from benchmarks.learning.play import play_all
from benchmarks.learning.score import show
from benchmarks.memory import load_isolated_settings
from bots.cli.progress import notice
from core import Settings, WhilomError
from core.llm import endpoint
from core.llm.chat import ChatModel


def choose_judge(settings: Settings, url: str | None, model: str | None) -> endpoint.Endpoint:
    if url:
        # The provider's key, options and context size belong to its own server.
        other = {"openai_base_url": url, "openai_api_key": SecretStr(os.environ.get("JUDGE_API_KEY", ""))}
        other |= {"whilom_context_tokens": endpoint.HOSTED_CONTEXT_TOKENS}
        settings = settings.model_copy(update=other | dict.fromkeys(["whilom_model", "whilom_model_options"]))
    timeout = max(settings.whilom_model_timeout, settings.whilom_extraction_timeout)
    changes = {"whilom_model": model or settings.whilom_model, "whilom_model_timeout": timeout}
    if server := endpoint.for_replies(settings.model_copy(update=changes)):
        return server
    raise WhilomError("This benchmark needs a model. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local one.")


async def measure(options: argparse.Namespace) -> Run:
    settings, out = load_isolated_settings(), options.out or options.rejudge or Path("learning-result.json")
    if out.is_dir() or not out.parent.is_dir():
        raise WhilomError(f"The result cannot be saved as {out}. Give --out a file in a folder that exists.")
    server = choose_judge(settings, options.judge_url, options.judge_model)
    async with AsyncExitStack() as stack:
        model = ChatModel(server, concurrency=settings.whilom_model_concurrency, retries=5)
        stack.push_async_callback(model.close)
        await model.check()
        if options.rejudge:
            run = read(options.rejudge, Run)
        else:
            people = read(options.file, Chats).people
            run = await play_all(settings, people, imported=options.imported, asks=options.questions)
            run.save(out)
            notice(f"Saved the result. To judge it again: python -m benchmarks.learning --rejudge {out}")
        run.verdicts = await asyncio.gather(*(judge(model, outcome) for outcome in run.outcomes))
        run.judge = model.name or ""
    run.save(out)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("file", nargs="?", type=Path, default=DEFAULT_CHATS, metavar="FILE")
    add("--import", dest="imported", action="store_true", help="import each chat as a transcript")
    add("--questions", action="store_true", help="also ask the labelled questions, and judge the answers")
    add("--out", type=Path, metavar="RESULT", help="where to save the result; default: learning-result.json")
    add("--rejudge", type=Path, metavar="RESULT", help="judge a saved result, and play nothing")
    add("--judge-url", metavar="URL", help="another server for the judge, whose key is the variable JUDGE_API_KEY")
    add("--judge-model", metavar="MODEL", help="another model for the judge; default: the one that answers")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    try:
        sys.exit(0 if show(asyncio.run(measure(options))) else 1)
    except WhilomError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
