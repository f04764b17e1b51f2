"""A real server and a model too small for the job. Its wording is never asserted, since it varies."""

import pytest

from core.config.settings import Settings
from core.llm import endpoint
from core.llm.chat import ChatModel
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(1200)

INTRODUCTION = (
    "I live in Seoul and work at Hanbit Books. My dog is called Miso, and Miso can't eat chicken. "
    "My sister Dana lives in Busan. I like green tea, jazz and climbing."
)


async def test_the_context_of_a_model_that_is_not_loaded_yet_is_found_out(ollama):
    settings = Settings(openai_base_url=ollama.env["OPENAI_BASE_URL"])
    model = ChatModel(endpoint.for_replies(settings), concurrency=1, retries=0)
    try:
        assert await model.context_tokens() == 8192  # The `num_ctx` of its Modelfile.
        assert (model.context_fix, ollama.statuses()) == ("start Ollama with a larger OLLAMA_CONTEXT_LENGTH", [])
    finally:
        await model.close()


def test_the_model_replies_although_its_server_refuses_tools(installation, ollama):
    installation.env |= ollama.env | {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_REPLY_TOKENS": "100"}
    before = len(ollama.statuses())

    replies = installation.chat("My dog is called Miso.", "What is my dog called?")

    print(replies)
    (first,), (second,) = installation.rows("SELECT text FROM messages WHERE kind = 'reply' ORDER BY id")
    assert replies.startswith(first)
    assert f"\n{second}\n" in replies
    assert "I saved your message" not in replies
    # A test request confirms the refusal. It is then remembered, so the second turn needs one request.
    assert ollama.statuses()[before:] == [400, 400, 200, 200, 200]


def test_an_extraction_that_the_model_fails_loses_nothing(installation, ollama):
    # In a small context, a model that repeats itself reaches the end of its tokens sooner.
    small = {"WHILOM_EXTRACTION_CONTEXT_TOKENS": "4096", "WHILOM_REPLY_TOKENS": "100"}
    installation.env |= ollama.env | small
    installation.chat(INTRODUCTION, WHILOM_CHAT_LEARN_SECONDS="0")

    timed_out = installation.run("learn", WHILOM_EXTRACTION_TIMEOUT="0.2")
    assert "waiting 1, set aside 0. The model gave no answer" in timed_out.stderr

    learning = installation.start("learn", WHILOM_EXTRACTION_TIMEOUT="60")
    wait_until(lambda: failures(installation) or learning.process.poll() is not None, seconds=900)
    learning.kill()

    print(failures(installation), installation.facts("terminal:ann"), ollama.statuses())
    # Given time, its JSON may be whole, cut off or still late. Only a whole one may end the job.
    [(learned,)] = installation.rows("SELECT learned FROM messages WHERE text = ?", INTRODUCTION)
    assert installation.rows("SELECT count(*) FROM jobs WHERE queue = 'learn'") == [(int(learned is None),)]
    assert INTRODUCTION in [memory["text"] for memory in installation.recall("ann", "What can't Miso eat?")]


def failures(installation):
    return [failure for (failure,) in installation.rows("SELECT failure FROM jobs WHERE failure IS NOT NULL")]
