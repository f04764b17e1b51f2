"""All that people and the operator can do. A step is one such thing, or one question that could expose it."""

from types import MappingProxyType

from tests.promises.chats.steps.channels import ChannelSteps
from tests.promises.chats.steps.memories import MemorySteps
from tests.promises.chats.steps.messages import SENTENCES, MessageSteps
from tests.promises.chats.steps.surroundings import SurroundingSteps
from tests.promises.chats.world import Spot


class Chat(MessageSteps, MemorySteps, SurroundingSteps):
    def begin(self, spot):
        self.say(spot=spot, sentence=SENTENCES[0])


class TeamChat(Chat, ChannelSteps):
    """For a `TeamWorld`. A button or a thread's chatter would reach channel memory without the oracle's knowing."""

    weights = MappingProxyType(
        dict.fromkeys(["press", "answer", "chatter", "import_transcript", "import_own_export", "forget_an_import"], 0)
        | {"list_memories": 50, "look_for": 30, "ask": 30, "picture": 8, "change_kind": 20, "restart": 8}
    )

    def begin(self, spot):
        for room in ("general", "staff"):
            self.turn_on(room=room)
            self.overhear(spot=Spot("ann", room, ""))
        super().begin(spot)
