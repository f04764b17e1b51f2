"""Quick messages, commands behind a stalled turn, and floods."""

from tests.discord.loopback.world import BOT
from tests.discord.stage import staged
from tests.support.bot import Gate
from tests.support.waiting import wait_until


def test_a_command_passes_a_stalled_burst_which_then_gets_one_reply(stage, discord, model, ann, dm):
    gate = model.reply = Gate(lambda call: f"Saw {len(call.said.splitlines())} lines")
    for text in ("hey", "my dog Miso", "ate a sock"):
        discord.say(ann, dm, text)

    assert "ate a sock" in discord.command(ann, dm, "/recall sock").text
    wait_until(lambda: model.replies and "sock" in model.replies[-1].said)
    gate.is_open = True
    stage.settle()

    assert [post.text for post in dm.posts if post.text.startswith("Saw")] == ["Saw 3 lines"]


def test_a_flood_in_a_channel_gets_one_notice_by_dm_and_each_slash_command_an_answer(tmp_path):
    settings = {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_EMBEDDING_MODEL": "none"}
    with staged(tmp_path, WHILOM_PERSON_MESSAGES_PER_MINUTE="1", **settings) as stage:
        discord = stage.discord
        ann, bob, general = discord.person("Ann"), discord.person("Bob"), discord.channel()
        discord.ask(ann, general, "hello")

        for text in ("again", "and again", "/remember I like tea", "/remember I like rain"):
            discord.say(ann, general, f"{BOT} {text}")
        assert "saved nothing" in discord.command(ann, general, "/remember I like snow").text
        discord.ask(bob, general, "hello")
        stage.settle()

        [notice] = discord.dm(ann).posts
        assert "You're sending messages faster" in notice.text
        assert len(general.posts) == 2
        stage.check_invariants()
