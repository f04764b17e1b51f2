"""What the bot reads beside a message, and the files that it sends."""

import pytest
from yarl import URL

from bots.slack.files import hosts
from tests.slack import screen
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT

pytestmark = pytest.mark.usefixtures("graph")


def test_the_thread_before_a_mention_is_context_and_no_memory(bot, slack, model, ann, bob, general):
    model.reply = lambda call: "OK"
    alert = [{"fallback": "disk 7 is full"}]
    thread = slack.say(slack.member("Alerts", is_bot=True), general, "", attachments=alert, username="Alerts")
    for number in range(40):
        slack.add_message(general, bob.id, f"remark {number}", thread=thread.ts)
    slack.say(bob, general, f"{ann.mention} I live in Timbuktu", thread=thread)
    bot.ask(ann, general, f"{BOT} sum it up", thread=thread)
    prompt = model.reply_to("sum it up").prompt
    assert all(words in prompt for words in ("disk 7 is full", "Bob", "@Ann I live in Timbuktu", "remark 39"))
    assert 'remark 3"' not in prompt
    assert bot.facts(ann) == []
    assert not bot.has_on_disk("Timbuktu")


def test_a_thread_that_cannot_be_read_is_answered_without_it(bot, slack, ann, bob, general):
    thread = slack.say(bob, general, "lunch?")
    slack.fail("conversations.replies", retry_after=30)
    assert bot.ask(ann, general, f"{BOT} where?", thread=thread).thread == thread.ts


@pytest.mark.parametrize("how", ["whole", "moved", "only its id"])
def test_an_attached_file_is_read(bot, slack, model, ann, general, how):
    file = slack.files.add("plan.md", b"# Plan\nWe sail at dawn.")
    if how == "moved":
        file = slack.files.add("plan.md", b"moved", moved_to=file["url_private"])
    if how == "only its id":
        file = {"id": file["id"], "file_access": "check_file_info"}
    bot.ask(ann, general, f"{BOT} when do we sail?", subtype="file_share", files=[file])
    assert "We sail at dawn." in model.reply_to("when do we sail").prompt


@pytest.mark.parametrize("how", ["named", "redirected to"])
def test_a_file_on_another_host_is_not_asked_for_and_the_text_is_answered(bot, slack, model, ann, how):
    model.reply = lambda call: "Answered."
    with LoopbackSlack() as other:
        file = other.files.add("plan.txt", b"We sail at dawn.")
        if how == "redirected to":
            file = slack.files.add("plan.txt", b"moved", moved_to=file["url_private"])
        answer = bot.dm(ann, "when do we sail?", subtype="file_share", files=[file])
        assert other.files.requests == []
    assert answer.text.startswith("Answered.")
    assert "plan.txt" in answer.text


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://files.slack.com/files-pri/T1-F1/a.txt", True),
        ("https://FILES.slack.com:443/a", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
        ("https://files.slack.com.a.example/a", False),
        ("https://files.slack.com@a.example/a", False),
        ("", False),
    ],
)
def test_only_slacks_own_hosts_count_as_file_hosts(url, allowed):
    assert hosts("https://slack.com/api/").include(URL(url)) == allowed


def test_a_file_that_is_longer_than_it_claims_is_not_read(bot, slack, model, ann):
    file = slack.files.add("log.txt", b"dawn " * 6_000_000, size=10)
    assert "log.txt" in bot.dm(ann, "what is in it?", subtype="file_share", files=[file]).text
    assert "dawn" not in model.reply_to("what is in it").prompt
    del slack.files.contents[file["id"]]


def test_an_export_goes_to_the_dm_once_and_can_be_imported(bot, slack, ann, bob, general):
    bot.slash(ann, general, "/remember the boat is blue")
    bot.facts(ann)
    slack.fail("files.completeUploadExternal", drop="after")
    [told] = bot.slash(ann, general, "/memory export")
    assert "I sent you the file in a direct message." in told.text
    assert (told.only_for, told.content) == (ann.id, b"")
    [sent] = slack.posts(slack.dm(ann))
    file = slack.files.add(sent.fields["files"][0]["name"], sent.content)
    asked = bot.dm(bob, "/memory import", subtype="file_share", files=[file])
    assert "Imported" in asked.text
    assert "the boat is blue" in bot.dm(bob, "/recall boat").text


def test_an_export_that_is_tried_again_is_not_taken_for_the_one_that_began_its_thread(bot, slack, ann):
    bot.slash(ann, slack.dm(ann), "/remember the boat is blue")
    first, _ = bot.hears(ann, slack.dm(ann), "/memory export")
    slack.fail("files.getUploadURLExternal", status=503)
    second, _ = bot.hears(ann, slack.dm(ann), "/memory export", thread=first)
    assert b"boat" in second.content


def test_an_import_from_a_dm_is_learned_once_its_button_is_clicked(bot, slack, ann):
    file = slack.files.add("me.txt", b"I live in Lima")
    asked = bot.dm(ann, "/memory import", subtype="file_share", files=[file])
    assert bot.click(ann, asked, screen.labels(asked.blocks)[0]) == []
    assert screen.labels(asked.blocks) == []
    assert bot.facts(ann) == ["User lives in Lima"]


def test_a_file_that_slack_refuses_gets_a_sentence(bot, slack, ann, general):
    bot.slash(ann, general, "/remember the boat is blue")
    slack.fail("files.getUploadURLExternal", error="file_uploads_disabled")
    [told] = bot.slash(ann, general, "/memory export")
    assert told.text.startswith("I couldn't send you the file")


def test_the_picture_of_the_graph_goes_to_the_dm_and_topics_stay_private(bot, slack, ann, general):
    thread = bot.ask(ann, general, f"{BOT} I live in Lima")
    bot.facts(ann)
    for command in ("graph", "topics"):
        told = bot.ask(ann, general, f"{BOT} /memory {command}", thread=thread)
        assert (told.only_for, told.content) == (ann.id, b"")
    assert "Lima" in told.text
    [picture] = slack.posts(slack.dm(ann))
    assert picture.content.startswith(b"\x89PNG")
