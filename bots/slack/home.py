"""The Home tab: the person's memory, with search, pause, export and erase. And the agent view's prompts."""

import asyncio
from weakref import WeakValueDictionary

from bots.background import Background
from bots.slack.address import HOME
from bots.slack.api import Json, call
from bots.slack.buttons import REPLACE, Buttons, plain_text
from bots.slack.incoming import Arrival, incoming, new_deadline
from bots.slack.install import Install
from bots.slack.manifest import suggested_prompts
from bots.slack.parts import listings
from bots.slack.settings import SlackSettings
from core import Action, Assistant, Result, render

SEARCH = "search"
MAX_BLOCKS = 100
MAX_SEARCH_CHARS = 500


class Home:
    def __init__(self, assistant: Assistant, settings: SlackSettings, background: Background) -> None:
        self._assistant = assistant
        self._settings = settings
        self._background = background
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def opened(self, install: Install, event: Json) -> None:
        if event.get("tab") == "home" and self._settings.whilom_slack_home:
            self._background.start(self.show(install, event["user"]), "showing a Home tab")
        elif event.get("tab") == "messages" and self._settings.whilom_slack_agent_view:
            self._background.start(_suggest(install, event), "suggesting prompts")

    def refresh(self, install: Install, user: str) -> None:
        """Slack keeps the view that it was last given, with whatever has been erased since."""
        if self._settings.whilom_slack_home:
            self._background.start(self._refresh(install, user), "refreshing a Home tab")

    async def show(self, install: Install, user: str, result: Result | None = None) -> None:
        """A list or a question stands alone. Any other result stands above the person's memory."""
        key = _opened_key(install, user)
        async with self._turns.setdefault(key, asyncio.Lock()):
            arrival = Arrival(channel=HOME, user=user, text="/memory", key="")
            command = await incoming(self._assistant, install, "", new_deadline(), arrival)
            if command is None:
                return
            results = [result] if result else []
            if not (result and (result.items or result.actions)):
                results.append(await self._assistant.look(command))
            if key not in await self._assistant.kept(key):
                await self._assistant.keep(key, "")
            view = _view(Buttons(user), results, paused=await self._assistant.is_paused(command.account))
            await call(install.client.views_publish(user_id=user, view=view))

    async def _refresh(self, install: Install, user: str) -> None:
        key = _opened_key(install, user)
        if key in await self._assistant.kept(key):
            await self.show(install, user)


def _opened_key(install: Install, user: str) -> str:
    return install.workspace.id(HOME, user)


def _view(buttons: Buttons, results: list[Result], *, paused: bool) -> Json:
    def words(name: str) -> Result:
        return Result(f"slack_home_{name}", locale=results[0].locale)

    controls = [
        Action(words("all"), "/memory"),
        Action(words("resume"), "/memory resume") if paused else Action(words("pause"), "/memory pause"),
        Action(words("export"), "/memory export"),
        Action(words("erase"), "/forget everything", dangerous=True),
    ]
    field = {
        "type": "plain_text_input",
        "action_id": SEARCH,
        "placeholder": plain_text(render(words("search_hint"))),
        "max_length": MAX_SEARCH_CHARS,
        "dispatch_action_config": {"trigger_actions_on": ["on_enter_pressed"]},
    }
    blocks = [
        {"type": "header", "text": plain_text(render(words("title")))},
        buttons.row(controls, REPLACE),
        {"type": "input", "dispatch_action": True, "label": plain_text(render(words("search"))), "element": field},
    ]
    for result in results:
        blocks.append({"type": "divider"})
        blocks += [block for listing in listings(result, buttons) for block in listing.blocks()]
    return {"type": "home", "blocks": blocks[:MAX_BLOCKS]}


async def _suggest(install: Install, event: Json) -> None:
    profile = await install.profiles.by(new_deadline(), event["user"])
    prompts = suggested_prompts(profile.locale)
    await call(install.client.assistant_threads_setSuggestedPrompts(channel_id=event["channel"], prompts=prompts))
