"""Languages, the bot's name, and renamed commands."""

import re
from string import Formatter
from types import SimpleNamespace

import pytest

from core import Naming, SetupError, render
from core.chat.results import catalogue, languages, translate
from tests.support.bot import Bot


def fields(words):
    return {name for _, name, _, _ in Formatter().parse(words) if name}


def commands(words):
    return set(re.findall(r"`(/memory [a-z]+|/[a-z]+)", words))


@pytest.mark.parametrize("language", sorted(languages() - {"en"}))
def test_a_translation_keeps_each_sentences_arguments_and_commands(language):
    for key, words in catalogue(language).items():
        assert (fields(words), commands(words)) == (fields(catalogue("en")[key]), commands(catalogue("en")[key])), key


def test_korean_is_complete_and_any_other_locale_gets_english():
    assert catalogue("ko").keys() == catalogue("en").keys()
    assert {translate("fresh", locale) for locale in ("ko", "ko-KR", "KO_kr.UTF-8")} == {catalogue("ko")["fresh"]}
    assert {translate("fresh", locale) for locale in ("", "pt-BR", "../en")} == {catalogue("en")["fresh"]}


async def test_results_labels_and_buttons_follow_the_platforms_locale(bot, model):
    await bot.say("/remember I like tea", locale="ko-KR")
    asking = bot.message("/recall tea")
    await bot.assistant.receive(asking)

    assert re.fullmatch(
        r"이런 내용을 기억하고 있습니다:\n\n- `m1` I like tea \(.*, 메모\)", await bot.answer_to(asking)
    )
    assert [render(action.label) for action in bot.answers[asking.id][0].items[0].actions] == ["출처", "잊기"]
    assert "any matching memories" in await bot.say("/recall 부산", locale="en-US")
    assert "일치하는 기억이 없습니다" in await bot.say("/recall 부산", who="bob")
    await bot.say("안녕하세요")
    assert "in the language that they write in" in model.replies[-1].prompt


async def test_the_operator_names_the_bot_its_persona_and_its_commands(tmp_path, model):
    voice = {"WHILOM_NAME": "Jeeves", "WHILOM_PERSONA": "Be {dry}.", "WHILOM_COMMANDS": "/Memory = brain, recall=find"}
    async with Bot(tmp_path, **model.env, **voice, WHILOM_EMBEDDED_GRAPH=False) as bot:
        await bot.say("I like /memory tea")

        assert re.match(r"You are Jeeves,.*\nBe \{dry\}\.\n", model.replies[0].prompt)
        assert "`/brain timeline" in await bot.say("/BRAIN help")
        assert "`/memory" not in await bot.say("/memory help")
        assert "I like /memory tea" in await bot.say("/find tea")


@pytest.mark.parametrize("names", ["brain", "memory=", "mind=brain", "memory=recall", "memory=a,recall=a", "memory=a!"])
def test_bad_command_names_are_refused_with_the_settings_name(tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHILOM_COMMANDS", names)

    with pytest.raises(SetupError, match="WHILOM_COMMANDS is not valid"):
        Naming.load()


@pytest.mark.parametrize("content", [b'erased = "no end', 'erased = "effacé"'.encode("cp1252")])
def test_a_catalogue_that_cannot_be_read_is_named(tmp_path, monkeypatch, content):
    (tmp_path / "locales/fr").mkdir(parents=True)
    (tmp_path / "locales/fr/memory.toml").write_bytes(content)
    monkeypatch.setattr("core.chat.results.resources", SimpleNamespace(files=lambda package: tmp_path))

    with pytest.raises(SetupError, match=r"core/chat/locales/fr/memory\.toml cannot be read"):
        catalogue("fr")
