"""What a channel's memory adds to a prompt."""

from core.chat.agent.prompts import CHANNEL_LABEL_CHARS
from tests.support.bot import GENERAL
from tests.support.team import TeamBot


async def test_a_channel_is_quoted_in_a_dm_only_if_it_matches_and_its_labels_count_against_the_budget(tmp_path, model):
    posts = ["The vendor is Initech", *(f"Lunch is at table {number}" for number in range(10, 20))]
    settings = {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_EMBEDDING_MODEL": "none", "WHILOM_RECALL_CHARS": 600}

    async def quoted_for(question):
        await team.say(question)
        return [text for text in posts if text in model.reply_to(question).prompt]

    async with TeamBot(tmp_path, **model.env, **settings) as team:
        await team.turn_on(GENERAL)
        for text in posts:
            await team.overhear(text, GENERAL)

        assert await quoted_for("How tall is Everest?") == []
        quoted = await quoted_for("What did we decide about the vendor?")

    assert quoted[0] == "The vendor is Initech"
    assert len(quoted) == 600 // (len(posts[0]) + CHANNEL_LABEL_CHARS)
