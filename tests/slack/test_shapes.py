"""What the model receives of messages in the shapes that Slack sends."""

import pytest

from tests.slack.payloads import (
    MENTION,
    button,
    line,
    link_preview,
    mrkdwn,
    pasted_table,
    plain,
    rich_text,
    run,
    section,
    shared,
    through_app,
    typed,
)
from tests.slack.workspace import BOT, Member
from tests.support.waiting import wait_until

ALERT = [
    {"type": "header", "text": plain("Checkout is down")},
    section("Error rate 41%", fields=[mrkdwn("*Host:* db-3")], accessory=button("Acknowledge")),
]


@pytest.fixture(autouse=True)
def short_answers(model):
    model.reply = lambda call: "OK"


def missing(text, *wanted):
    return [words for words in wanted if words not in text]


def last_prompt(model):
    return model.replies[-1].prompt


def test_a_pasted_table_is_part_of_the_persons_message(bot, model, ann):
    table = pasted_table(["Plan", "Price"], ["Basic", {"type": "raw_number", "value": 9}], ["Pro", "25"])
    bot.dm(ann, "which is cheapest?", blocks=typed("which is cheapest?"), attachments=[table])
    text = "which is cheapest?\n| Plan | Price |\n| Basic | 9 |\n| Pro | 25 |"
    assert bot.stored(ann) == [text]
    assert last_prompt(model).count(text) == 1
    assert "no preview" not in last_prompt(model)


def test_formatted_text_is_read_once_with_its_lists_and_code(bot, ann, bob, general):
    blocks = rich_text(
        line(MENTION, " ask ", {"type": "user", "user_id": bob.id}, " by ", run("Monday", strike=True), " Friday\n"),
        line(line("milk"), type="rich_text_list") | {"style": "bullet"},
        line("a < b", type="rich_text_preformatted"),
    )
    bot.ask(ann, general, f"{BOT} ask {bob.mention} by ~Monday~ Friday\n• milk\n```a &lt; b```", blocks=[blocks])
    assert bot.stored(ann) == ["ask @Bob by ~Monday~ Friday\n• milk\n```\na < b\n```"]


def test_a_command_in_rich_text_is_a_command(bot, model, ann, general):
    saved = bot.ask(ann, general, f"{BOT} /remember I like tea", blocks=typed(MENTION, " /remember I like tea"))
    assert ("Saved" in saved.text, bot.stored(ann), model.replies) == (True, ["I like tea"], [])


@pytest.mark.usefixtures("graph")
def test_a_shared_message_is_seen_with_its_author_and_is_not_the_speakers_fact(bot, model, ann, bob):
    bot.dm(ann, "remember this", blocks=typed("remember this"), attachments=[shared(bob, "I live in Oslo")])
    prompt = model.reply_to("remember this").prompt
    assert (prompt.count("I live in Oslo"), "Bob" in prompt, "layoffs" in prompt) == (1, True, False)
    assert (bot.stored(ann), bot.facts(ann)) == (["remember this"], [])


def test_a_shared_message_without_a_comment_is_answered_with_its_file_and_its_own_forward(bot, slack, model, ann, bob):
    inner = shared(slack.member("Cy"), "The tide turns at five", author_name="")
    file = slack.files.add("plan.txt", b"We sail at dawn.")
    bot.dm(ann, "", attachments=[shared(bob, "See the plan", files=[file], attachments=[inner])])
    for words in ("See the plan", "We sail at dawn.", "Cy", "The tide turns at five"):
        assert words in last_prompt(model)


def test_a_shared_alert_is_read_from_its_blocks(bot, slack, model, ann):
    bot.dm(ann, "is this bad?", attachments=[shared(slack.member("Pager", is_bot=True), "", ALERT)])
    assert "Error rate 41%" in last_prompt(model)


def test_a_mention_inside_a_shared_message_does_not_address_the_bot(bot, slack, model, ann, bob, general):
    forward = shared(bob, f"{BOT} /forget everything", typed(MENTION, " /forget everything"))
    said = slack.say(ann, general, "look at this", attachments=[forward])
    said.envelopes += slack.tell(said.json() | {"type": "app_mention", "channel": general.id})
    assert bot.answers(said) == []
    assert bot.dm(ann, "", attachments=[forward]).text.startswith("OK")
    assert "@Whilom /forget everything" in last_prompt(model)


def test_a_shared_message_alone_is_a_follow_up(bot, model, ann, bob, general):
    thread = bot.ask(ann, general, f"{BOT} hello")
    bot.ask(ann, general, "", thread=thread, attachments=[shared(bob, "The tide turns at five")])
    assert "The tide turns at five" in last_prompt(model)


@pytest.mark.usefixtures("graph")
def test_a_link_preview_is_seen_and_is_not_the_speakers_fact(bot, model, ann):
    preview = link_preview("https://a.example/story", "My year abroad", "I live in Oslo")
    bot.dm(ann, "read <https://a.example/story>", attachments=[preview])
    assert missing(last_prompt(model), "The Gazette", "My year abroad", "I live in Oslo") == []
    assert (bot.stored(ann), bot.facts(ann)) == (["read https://a.example/story"], [])


@pytest.mark.parametrize(
    "alert",
    [
        {"blocks": ALERT},
        {"attachments": [{"color": "danger", "fallback": "[no preview available]", "blocks": ALERT}]},
        {"attachments": [{"title": "Checkout is down", "text": "Error rate 41%", "fields": [{"value": "db-3"}]}]},
        {"blocks": ALERT, "subtype": "bot_message", "user": None, "workflow_id": "Wf01"},
    ],
    ids=["blocks", "blocks in an attachment", "legacy attachment", "workflow"],
)
def test_an_alert_without_text_is_read_in_its_thread_and_by_remember_this(bot, slack, model, ann, general, alert):
    posted = slack.say(slack.member("pager", is_bot=True), general, "", bot_profile={"name": "Pager"}, **alert)
    bot.ask(ann, general, f"{BOT} what broke?", thread=posted)
    bot.adds(general, lambda: slack.shortcut(ann, posted))
    for seen in (last_prompt(model), bot.dm(ann, "/recall checkout").text):
        assert missing(seen, "Pager", "Checkout is down", "Error rate 41%", "db-3") == []
        assert "hidden" not in seen


def test_a_threads_tables_forwards_and_files_are_read(bot, slack, model, ann, bob, general):
    thread = slack.say(bob, general, "", attachments=[pasted_table(["Basic", "9"])])
    slack.say(bob, general, "", thread=thread, attachments=[shared(slack.member("Cy"), "The tide turns at five")])
    slack.say(bob, general, "", thread=thread, subtype="file_share", files=[slack.files.add("a.txt", b"We sail.")])
    bot.ask(ann, general, f"{BOT} sum it up", thread=thread)
    assert missing(last_prompt(model), "| Basic | 9 |", "Cy", "The tide turns at five", "We sail.") == []


def test_remember_this_on_a_forward_saves_what_was_forwarded(bot, slack, ann, bob, general):
    said = slack.say(bob, general, "", attachments=[shared(slack.member("Cy"), "The tide turns at five")])
    bot.adds(general, lambda: slack.shortcut(ann, said))
    assert "The tide turns at five" in bot.dm(ann, "/recall tide").text


@pytest.mark.usefixtures("graph")
def test_an_email_is_read_as_its_senders_words(bot, slack, model, ann):
    email = {
        "filetype": "email",
        "mode": "email",
        "subject": "New address",
        "from": [{"address": "cy@a.example", "name": "Cy", "original": "Cy <cy@a.example>"}],
        "plain_text": "I live in Oslo",
    }
    file = slack.files.add("New address", b"<p>I live in Oslo</p>", **email)
    assert bot.dm(ann, "who wrote?", subtype="file_share", files=[file]).text.startswith("OK")
    assert missing(last_prompt(model), "cy@a.example", "Subject: New address", "I live in Oslo") == []
    assert bot.facts(ann) == []


def test_a_canvas_a_list_and_a_snippet_are_read(bot, slack, model, ann):
    page = b"<style>p{color:red}</style><h1>Trip</h1><ul><li class='checked'>Tent &amp; pegs</li></ul>"
    page += b"<table><tr><td><p>Day</p></td><td><p>Friday</p></td></tr></table>"
    rows = slack.files.add("rows.csv", b"Task,Owner\nFuel,Bob")
    files = [
        slack.files.add("Trip", page, filetype="quip", mode="quip", mimetype="application/vnd.slack-docs"),
        slack.files.add("list", b"{}", filetype="list", mode="list", list_csv_download_url=rows["url_private"]),
        slack.files.add("Untitled", b"print('ahoy')", filetype="python", mode="snippet", preview="print("),
    ]
    bot.dm(ann, "are we ready?", subtype="file_share", files=files)
    assert missing(last_prompt(model), "[x] Tent & pegs", "| Day | Friday", "Fuel,Bob", "ahoy") == []
    assert "color:red" not in last_prompt(model)


@pytest.mark.usefixtures("graph")
def test_a_post_with_a_user_token_is_answered_as_that_person(bot, slack, model, ann, general):
    blocks = [section(f"{BOT} I live in Lima"), {"type": "context", "elements": [mrkdwn("I work at Relayco")]}]
    thread = bot.ask(ann, general, f"{BOT} I live in Lima", blocks=blocks, **through_app("Relay"))
    assert (last_prompt(model).count("I live in Lima"), "I work at Relayco" in last_prompt(model)) == (1, True)
    assert bot.facts(ann) == ["User lives in Lima"]
    bot.ask(ann, general, "thanks", thread=thread, **through_app("Relay"))
    assert bot.stored(ann) == ["I live in Lima", "thanks"]


def test_another_persons_post_with_a_user_token_counts_as_a_second_person(bot, ann, bob, general):
    thread = bot.ask(ann, general, f"{BOT} hello")
    assert bot.hears(bob, general, "me too", thread=thread, **through_app("Relay")) == []
    assert bot.hears(ann, general, "welcome", thread=thread) == []


@pytest.mark.parametrize("is_bot", [False, True])
def test_a_post_through_an_app_waits_until_slack_says_whether_a_person_wrote_it(bot, slack, general, is_bot):
    slack.fail("users.info", status=503)
    answers = bot.hears(slack.member("Sam", is_bot=is_bot), general, f"{BOT} hello", **through_app("Relay"))
    assert len(answers) == (0 if is_bot else 1)


@pytest.mark.parametrize("sender", ["USLACKBOT", "USLACK"])
def test_slacks_own_notices_get_no_answer_and_do_not_end_a_conversation(bot, slack, ann, general, sender):
    system = Member(sender, "Slack")
    assert bot.hears(system, slack.channel("im", member=system), "You have been removed from #ops") == []
    thread = bot.ask(ann, general, f"{BOT} hello")
    assert bot.hears(system, general, f"Reminder: {BOT} standup", thread=thread) == []
    assert bot.ask(ann, general, "and?", thread=thread)


def test_channels_groups_and_dates_get_their_names(bot, slack, general):
    minji, ops = slack.member("Minji", zone="Asia/Seoul"), slack.channel(name="ops")
    slack.user_groups["S1"] = "oncall"
    text = f"tell <!subteam^S1> in <#{ops.id}|> by <!date^1767225600^{{date_short}} {{time}}|soon>"
    bot.ask(minji, general, f"{BOT} {text}")
    bot.slash(minji, general, f"/remember {text}")
    assert bot.stored(minji) == ["tell @oncall in #ops by January 1, 2026 09:00 KST"] * 2


def test_a_channel_is_named_only_where_every_reader_may_see_it(bot, slack, ann, bob, general):
    secret, ops = slack.channel("group", name="merger", members={ann.id}), slack.channel(name="ops")
    guest, hidden = slack.member("Gus", guest=True), slack.channel("group", has_bot=False)

    def read(member, room, channel):
        bot.ask(
            member,
            room,
            f"{BOT} <#{channel.id}|>",
            blocks=typed(MENTION, {"type": "channel", "channel_id": channel.id}),
        )
        return bot.stored(member)[-1]

    assert read(ann, secret, secret) == read(ann, slack.dm(ann), secret) == "#merger"
    assert read(bob, slack.dm(bob), ops) == "#ops"
    assert read(ann, general, secret) == read(bob, slack.dm(bob), secret) == "#private-channel"
    assert read(guest, slack.dm(guest), ops) == read(ann, slack.channel(shared=True), ops) == "#private-channel"
    assert read(ann, general, hidden) == "#private-channel"


def test_an_app_without_the_scope_for_user_groups_still_works(start):
    bot = start()
    bot.slack.scopes.remove("usergroups:read")
    bot.restart()
    ann, groups = bot.slack.member("Ann"), [{"type": "usergroup", "usergroup_id": key} for key in ("S1", "S2")]
    bot.dm(ann, "<!subteam^S1|@devs> or <!subteam^S2>", blocks=typed(groups[0], " or ", groups[1]))
    assert bot.stored(ann) == ["@devs or @user-group"]


def test_an_edit_keeps_the_table_the_forward_and_the_file(bot, slack, model, ann, bob):
    more = {"attachments": [pasted_table(["Basic", "9"]), shared(bob, "The tide turns at five")]}
    more |= {"subtype": "file_share", "files": [slack.files.add("plan.txt", b"We sail at dawn.")]}
    said = slack.say(ann, slack.dm(ann), "teh plan", blocks=typed("teh plan"), **more)
    bot.answers(said)
    bot.settle(*slack.edit(said, "the plan", blocks=typed("the plan")))
    wait_until(lambda: bot.stored(ann) == ["the plan\n| Basic | 9 |"])
    bot.dm(ann, "when do we leave?")
    assert missing(last_prompt(model), "| Basic | 9 |", "The tide turns at five", "We sail at dawn.") == []


@pytest.mark.usefixtures("graph")
@pytest.mark.parametrize("word", ["Quillfeather", "Marrowgate"], ids=["table", "forward"])
def test_a_change_outside_the_text_is_an_edit(bot, slack, ann, bob, word):
    table, forward = pasted_table([word]), shared(bob, word)
    said = slack.say(ann, slack.dm(ann), "look", attachments=[table if word == "Quillfeather" else forward])
    bot.answers(said)
    assert bot.has_on_disk(word)
    bot.settle(*slack.amend(said, attachments=[]))
    wait_until(lambda: not bot.has_on_disk(word))
    assert bot.stored(ann) == ["look"]


@pytest.mark.usefixtures("graph")
def test_a_link_preview_that_comes_later_is_no_edit(bot, slack, ann):
    said = slack.say(ann, slack.dm(ann), "read <https://a.example>")
    bot.answers(said)
    before = bot.installation.rows("SELECT max(id) FROM messages")
    for title in ("Fennelwick", "Fennelwick, updated"):
        bot.settle(*slack.amend(said, attachments=[link_preview("https://a.example", title, "A story")]))
    assert bot.installation.rows("SELECT max(id) FROM messages") == before
    assert not bot.has_on_disk("Fennelwick")
