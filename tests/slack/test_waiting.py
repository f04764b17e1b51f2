"""Messages that need more from Slack than three seconds allow: voice clips, follow-ups and large channels."""

import pytest

from bots.slack import backlog
from core.chat import bursts
from tests.slack.payloads import shared, transcript, voice_clip
from tests.slack.workspace import BOT
from tests.support.waiting import wait_until

PROCESSING = {"status": "processing"}
CAPTIONS = b"WEBVTT\n\n1\n00:00.000 --> 00:02.000\n- I live in Lima\n\n00:02.000 --> 00:04.000\n<v A>and keep bees\n"


def send(slack, member, clip):
    return slack.say(member, slack.dm(member), "", subtype="file_share", files=[dict(clip)])


@pytest.mark.usefixtures("graph")
def test_a_voice_clips_transcript_is_the_message(bot, slack, model, ann):
    model.reply = lambda call: f"You said {call.said}"
    [answer] = bot.answers(send(slack, ann, voice_clip(slack, ann, transcript("I live in Lima"))))
    assert answer.text == "You said I live in Lima"
    assert bot.facts(ann) == ["User lives in Lima"]


@pytest.mark.parametrize(("served", "text"), [(True, "I live in Lima and keep bees"), (False, "I live in […]")])
def test_a_transcript_that_is_only_a_preview_is_fetched_whole(bot, slack, ann, served, text):
    captions = {"vtt": slack.files.add("clip.vtt", CAPTIONS)["url_private"]} if served else {}
    bot.answers(send(slack, ann, voice_clip(slack, ann, transcript("I live in", has_more=True), **captions)))
    assert bot.stored(ann) == [text]


@pytest.mark.usefixtures("graph")
@pytest.mark.parametrize("how", ["shared message", "shared file"])
def test_somebody_elses_clip_is_heard_and_is_not_the_speakers_fact(bot, slack, model, ann, bob, how):
    files = [voice_clip(slack, bob, transcript("I live in Oslo"))]
    more = {"files": files} if how == "shared file" else {"attachments": [shared(bob, "", [], files=files)]}
    bot.dm(ann, "what does he say?", **more)
    assert all(words in model.reply_to("what does he say").prompt for words in ("Bob", "I live in Oslo"))
    assert (bot.stored(ann), bot.facts(ann)) == (["what does he say?"], [])


@pytest.mark.parametrize("told_by", ["files.info", "an event"])
def test_a_clip_that_is_being_transcribed_is_acked_and_answered_before_the_next_message(
    bot, slack, model, ann, told_by
):
    model.reply = lambda call: call.said
    clip = voice_clip(slack, ann, PROCESSING)
    said = send(slack, ann, clip)
    wait_until(lambda: said.acked and said.reactions)
    after = slack.say(ann, said.channel, "did you get that?")
    wait_until(lambda: after.acked)
    assert bot.stored(ann) == []
    finished = {"transcription": transcript("I live in Lima")}
    if told_by == "files.info":
        clip |= finished
    else:
        slack.amend(said, files=[clip | finished])
    # The two are released one after the other, so they may or may not be answered as one burst.
    assert "\n".join(answer.text for answer in bot.answers(said)) == "I live in Lima\ndid you get that?"


def test_a_clip_without_slacks_transcript_goes_to_the_speech_model_and_an_edit_keeps_its_words(bot, slack, model, ann):
    model.transcript = "I live in Lima"
    said = send(slack, ann, voice_clip(slack, ann, {"status": "none"}))
    assert len(bot.answers(said)) == 1
    assert (bot.stored(ann), model.recordings[0][1]) == (["I live in Lima"], "audio.m4a")

    bot.settle(*slack.edit(said, "about me:"))
    wait_until(lambda: bot.stored(ann) == ["about me:\nI live in Lima"])


def test_remember_this_on_a_file_keeps_its_text(bot, slack, ann, bob, general):
    post = slack.say(
        bob, general, "", subtype="file_share", files=[slack.files.add("rota.txt", b"Priya has the quinces")]
    )

    [saved] = bot.adds(general, lambda: slack.shortcut(ann, post))
    assert "I saved the text of rota.txt" in saved.text
    assert "Priya has" in bot.slash(ann, general, "/recall quinces")[0].text


def test_a_clip_that_is_deleted_while_it_waits_is_not_answered(bot, slack, ann):
    clip = voice_clip(slack, ann, PROCESSING)
    said = send(slack, ann, clip)
    wait_until(lambda: said.acked)
    deletion = slack.delete(said)
    wait_until(lambda: all(envelope.acked for envelope in deletion))
    clip["transcription"] = transcript("I like Brindlewort")
    bot.settle()
    assert (slack.posts(said.channel), bot.stored(ann)) == ([], [])


def test_a_message_that_is_edited_while_it_waits_is_taken_in_as_edited(bot, slack, ann):
    clip = voice_clip(slack, ann, PROCESSING)
    said = send(slack, ann, clip)
    wait_until(lambda: said.acked)
    edit = slack.edit(said, "about me:")
    wait_until(lambda: all(envelope.acked for envelope in edit))
    clip["transcription"] = transcript("I live in Lima")
    assert len(bot.answers(said)) == 1
    assert bot.stored(ann) == ["about me:\nI live in Lima"]


def test_waiting_messages_survive_a_restart_without_their_text_on_disk(start, monkeypatch):
    monkeypatch.setattr(bursts, "MAX_MESSAGES", 1)  # Each message gets its own answer, whatever the timing.
    bot = start()
    slack, ann = bot.slack, bot.slack.member("Ann")
    clip = voice_clip(slack, ann, PROCESSING)
    messages = [send(slack, ann, clip)]
    wait_until(lambda: messages[0].acked)
    messages.append(slack.say(ann, slack.dm(ann), "and I like Brindlewort"))
    wait_until(lambda: messages[1].acked)
    bot.stop()
    assert not bot.has_on_disk("Brindlewort")
    clip["transcription"] = transcript("I live in Lima")
    bot.start()
    assert len(bot.answers(messages[0])) == 2
    assert bot.stored(ann) == ["I live in Lima", "and I like Brindlewort"]


def test_a_transcript_that_comes_too_late_is_stored_without_a_second_answer(start, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAIT_SECONDS", 0)
    bot = start()
    slack, ann = bot.slack, bot.slack.member("Ann")
    clip = voice_clip(slack, ann, PROCESSING)
    said = send(slack, ann, clip)
    assert len(bot.answers(said)) == 1
    bot.settle(*slack.amend(said, files=[clip | {"transcription": transcript("I live in Lima")}]))
    wait_until(lambda: bot.stored(ann) == ["I live in Lima"])
    assert len(bot.answers(said)) == 1


@pytest.mark.parametrize("fault", [{"status": 503}, {"retry_after": 600}, {"delay": 600}], ids=str)
def test_a_follow_up_is_answered_with_memory_when_its_thread_cannot_be_read(bot, slack, model, ann, general, fault):
    bot.slash(ann, slack.channel(), "/remember my project is Bluebird")
    thread = bot.ask(ann, general, f"{BOT} hello")
    slack.fail("conversations.replies", times=1 if "delay" in fault else 20, **fault)
    bot.ask(ann, general, "what is my project?", thread=thread)
    assert "Bluebird" in model.reply_to("what is my project").prompt


def test_who_was_in_the_thread_at_the_mention_is_remembered_for_when_it_cannot_be_read(bot, slack, ann, bob, general):
    alone, together = (slack.say(slack.member("Pager", is_bot=True), general, "the disk is full") for _ in range(2))
    slack.add_message(general, bob.id, "on it", thread=together.ts)
    for thread in (alone, together):
        bot.ask(ann, general, f"{BOT} what now?", thread=thread)
    slack.fail("conversations.replies", times=20, retry_after=600)
    assert len(bot.hears(ann, general, "and then?", thread=alone)) == 1
    assert bot.hears(ann, general, "thanks, Bob", thread=together) == []


@pytest.mark.parametrize("bob_wrote", [False, True])
def test_a_follow_up_in_a_thread_that_was_never_read_waits_for_the_rate_limit(bot, slack, ann, bob, general, bob_wrote):
    thread = slack.say(ann, general, "notes")
    slack.add_message(general, (bob if bob_wrote else ann).id, "more notes", thread=thread.ts)
    slack.fail("conversations.replies", times=2, retry_after=1)
    bot.ask(ann, general, f"{BOT} hello", thread=thread)
    assert len(bot.hears(ann, general, "and?", thread=thread)) == (0 if bob_wrote else 1)


def test_a_thread_that_another_person_began_needs_no_reading(bot, slack, ann, bob, general):
    thread = slack.say(bob, general, "lunch?")
    slack.fail("conversations.replies", times=20, retry_after=600)
    bot.ask(ann, general, f"{BOT} where?", thread=thread, parent_user_id=bob.id)
    assert bot.hears(ann, general, "fine by you?", thread=thread, parent_user_id=bob.id) == []


def test_a_channel_of_five_thousand_gets_its_true_kind_from_the_first_message(start, shared_model):
    shared_model.reset()
    bot = start(**shared_model.env)
    slack, ann = bot.slack, bot.slack.member("Ann")
    crowd = [slack.member("One of many") for _ in range(4_999)]
    everyone, with_guest, for_command = (slack.channel(members={ann.id, *(m.id for m in crowd)}) for _ in range(3))
    with_guest.members.add(slack.member("Gus", guest=True).id)
    bot.slash(ann, slack.channel(), "/remember my project is Bluebird")

    def hears_the_workspace(channel):
        bot.ask(ann, channel, f"{BOT} what is my project?")
        return "Bluebird" in shared_model.replies[-1].prompt

    slack.fail("conversations.members", times=15, delay=0.45)  # Five pages take longer than an ack may.
    mentions = [slack.say(ann, room, f"{BOT} my project, in {room.id}?") for room in (everyone, with_guest)]
    slack.slash(ann, for_command, "/remember I like tea")
    for mention in mentions:
        bot.answers(mention)
    assert "Bluebird" in shared_model.reply_to(everyone.id).prompt
    assert "Bluebird" not in shared_model.reply_to(with_guest.id).prompt
    assert "in this workspace" in wait_until(lambda: slack.posts(for_command))[0].text

    assert hears_the_workspace(everyone)
    slack.calls.clear()
    bot.settle(*slack.join(slack.member("Newcomer"), everyone))
    bot.settle(*slack.leave(crowd[0], everyone), *slack.leave(crowd[1], everyone))
    assert hears_the_workspace(everyone)
    assert not {"conversations.members", "users.list"} & set(dict(slack.calls))

    everyone.members.add(slack.member("Unannounced", guest=True).id)
    assert not hears_the_workspace(everyone)
