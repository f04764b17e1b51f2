"""LoCoMo answer accuracy, with a model as the judge: Whilom beside the usual Graphiti agent, on the same graph.

    python -m benchmarks.answers locomo10.json [--conversations N] [--questions N] [--judge MODEL] [--keep FOLDER]

It uses the model settings of your environment or `.env`, and never your data folder or graph server.
"""

import argparse
import asyncio
import json
import logging
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from graphiti_core import Graphiti
from langchain_core.messages import HumanMessage
from pydantic import BaseModel

from benchmarks.asking import answer_to
from benchmarks.locomo_data import Conversation, load
from benchmarks.memory import add_person, load_isolated_settings
from bots.cli.maintenance import learn
from bots.cli.progress import progress
from bots.terminal.local_user import LocalUser
from core import Account, render
from core.app import open_assistant, open_store
from core.config.settings import Settings
from core.domain.errors import WhilomError
from core.llm import endpoint
from core.llm.chat import ChatModel
from core.llm.embedding import choose_embedder
from core.storage.graph.clients import TrigramEmbedder
from core.storage.graph.store import open_database
from core.storage.journal import jobs
from tests.support.stock import for_searching

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
WHILOM, PEER = "Whilom", "top 5 facts"
JUDGE_PROMPT = """Decide whether an answer to a question is correct, given the reference answer.
It is correct if it states what the reference states, in any wording, at any length, with dates in any format.
It is wrong if it contradicts the reference, leaves out its main point, or says that it does not know.
Answer in JSON: {{"reason": "one sentence", "correct": true or false}}

{case}"""
PEER_PROMPT = "Answer the question briefly from these remembered facts.\n\n{facts}\n\nQuestion: {question}"


class Verdict(BaseModel):
    reason: str
    correct: bool


@dataclass(frozen=True)
class Models:
    answering: ChatModel
    judging: ChatModel


@asynccontextmanager
async def open_models(settings: Settings, judge: str | None) -> AsyncIterator[Models]:
    server = endpoint.for_replies(settings)
    if server is None:
        raise WhilomError("This benchmark needs a model. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local one.")
    servers = (server, replace(server, model=judge or server.model))
    models = Models(*(ChatModel(config, concurrency=1, retries=5) for config in servers))
    try:
        await models.answering.check()
        yield models
    finally:
        await models.answering.close()
        await models.judging.close()


async def remember(settings: Settings, conversation: Conversation) -> int:
    """Import and learn the conversation. Returns how many batches the learner set aside."""
    async with open_store(settings) as store:
        await add_person(store, conversation.person, conversation.turns.values(), conversation.person)
    try:
        await learn(settings, retry=True)
    except WhilomError:
        async with open_store(settings) as store:
            backlog = await store.journal.read(jobs.backlog, jobs.LEARN)
        if backlog.waiting:
            raise
        return backlog.set_aside
    return 0


async def ask_whilom(settings: Settings, person: str, question: str) -> str:
    """Ask on a copy of the memory, so that no question or answer is remembered for the next one."""
    user = LocalUser(Account.parse(person), person, None)
    with tempfile.TemporaryDirectory() as folder:
        for file in settings.whilom_data_dir.glob("journal.db*"):
            shutil.copy(file, folder)
        copy = settings.model_copy(update={"whilom_data_dir": Path(folder), "whilom_embedded_graph": False})
        async with open_assistant(copy) as (assistant, _):
            answer = await answer_to(assistant, user.message(question))
    if not isinstance(answer, str):
        raise WhilomError(f"The model gave no answer. {render(answer).splitlines()[0]}")
    return answer


async def ask_peer(graphiti: Graphiti, model: ChatModel, person: str, question: str) -> str:
    edges = await graphiti.search(question, group_ids=[Account.parse(person).group_id], num_results=5)
    facts = "\n".join([f'"User" is {person}.', *(f"{edge.fact} (as of {edge.valid_at:%Y-%m-%d})" for edge in edges)])
    prompt = HumanMessage(PEER_PROMPT.format(facts=facts, question=question))
    return (await model.answer([prompt], [], 1024, lambda draft: None)).text


async def is_correct(model: ChatModel, question: str, reference: str, answer: str) -> bool:
    case = json.dumps({"question": question, "reference": reference, "answer": answer}, ensure_ascii=False)
    return bool((await model.extract([HumanMessage(JUDGE_PROMPT.format(case=case))], Verdict))["correct"])


async def examine(
    settings: Settings, models: Models, conversation: Conversation, references: dict[str, str]
) -> list[tuple[str, int, bool]]:
    """Return (system, category, whether the judge accepted the answer) for each question and each system."""
    grades, person = [], conversation.person
    async with open_database(settings) as database:
        assert database is not None
        driver = database.driver(Account.parse(person).group_id)
        graphiti = for_searching(driver, choose_embedder(settings) or TrigramEmbedder())
        with progress(f"Asking about {conversation.name}") as report:
            for done, question in enumerate(conversation.questions, 1):
                answers = {
                    WHILOM: await ask_whilom(settings, person, question.text),
                    PEER: await ask_peer(graphiti, models.answering, person, question.text),
                }
                for system, answer in answers.items():
                    correct = await is_correct(models.judging, question.text, references[question.text], answer)
                    grades.append((system, question.category, correct))
                report(done, len(conversation.questions))
    return grades


def show(grades: list[tuple[str, int, bool]]) -> None:
    rows: dict[str, dict[str, list[bool]]] = {name: defaultdict(list) for name in [*CATEGORIES.values(), "all"]}
    for system, category, correct in grades:
        for name in (CATEGORIES[category], "all"):
            rows[name][system].append(correct)
    print(f"{'':12}{'questions':>10}{WHILOM:>10}{PEER:>13}")
    for name, systems in rows.items():
        if count := len(systems[WHILOM]):
            print(f"{name:12}{count:10}{sum(systems[WHILOM]) / count:10.1%}{sum(systems[PEER]) / count:13.1%}")


async def run(options: argparse.Namespace, folder: Path) -> None:
    conversations = load(options.data)[: options.conversations]
    references = {
        sample["sample_id"]: {item["question"]: str(item["answer"]) for item in sample["qa"] if "answer" in item}
        for sample in json.loads(options.data.read_bytes())
    }
    base = load_isolated_settings()
    grades, set_aside = [], 0
    async with open_models(base, options.judge) as models:
        for number, full in enumerate(conversations):
            conversation = replace(full, questions=full.questions[: options.questions])
            settings = base.model_copy(update={"whilom_data_dir": folder / f"conversation-{number}"})
            set_aside += await remember(settings, conversation)
            grades += await examine(settings, models, conversation, references[conversation.name])
    show(grades)
    print(f"Batches that the learner set aside: {set_aside}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="LoCoMo's locomo10.json, or a part of it")
    parser.add_argument("--conversations", type=int, metavar="N", help="only the first N")
    parser.add_argument("--questions", type=int, metavar="N", help="only the first N of each conversation")
    parser.add_argument("--judge", metavar="MODEL", help="another model of the same server; default: the answering one")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep what is learned here, for the next run")
    options = parser.parse_args()
    # Otherwise each copy of the memory would warn that it has no graph.
    logging.getLogger("core.app").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            asyncio.run(run(options, (options.keep or Path(scratch)).absolute()))
        except WhilomError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
