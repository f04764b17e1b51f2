"""The Home tab, which shows a person's memory with controls for it, and the agent view's suggested prompts."""

import asyncio
from weakref import WeakValueDictionary

from bots.background import Background
from bots.slack.api import Json, call, new_deadline
from bots.slack.incoming import UserInput, build_incoming
from bots.slack.installs import Install
from bots.slack.layout import REPLACE, Controls, plain_text, result_parts
from bots.slack.manifest import suggested_prompts
from bots.slack.workspace import HOME
from core import Action, Assistant, Result, render

SEARCH = "search"
MAX_BLOCKS = 100
MAX_SEARCH_CHARS = 500


class Home:
    def __init__(self, assistant: Assistant, background: Background) -> None:
        self._assistant = assistant
        self._background = background
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def opened(self, install: Install, event: Json) -> None:
        if event.get("tab") == "home" and install.settings.whilom_slack_home:
            self._background.start(self.show(install, event["user"]), "showing a Home tab")
        elif event.get("tab") == "messages" and install.settings.whilom_slack_agent_view:
            self._background.start(_suggest_prompts(install, event), "suggesting prompts")

    def refresh(self, install: Install, user: str) -> None:
        """Publish the view again in the background. Slack keeps showing the last one, even after an erasure."""
        if install.settings.whilom_slack_home:
            self._background.start(self._refresh(install, user), "refreshing a Home tab")

    async def show(self, install: Install, user: str, result: Result | None = None) -> None:
        """Publish the view. A list or a question is shown alone, and any other result above the memory overview."""
        key = _opened_key(install, user)
        async with self._locks.setdefault(key, asyncio.Lock()):
            user_input = UserInput(channel=HOME, user=user, text="/memory", key="")
            command = await build_incoming(self._assistant, install, "", new_deadline(), user_input)
            if command is None:
                return
            results = [result] if result else []
            if not (result and (result.items or result.actions)):
                results.append(await self._assistant.look(command))
            if key not in await self._assistant.kept(key):
                await self._assistant.keep(key, "")
            view = _view(Controls(user), results, paused=await self._assistant.is_paused(command.account))
            await call(install.client.views_publish(user_id=user, view=view))

    async def _refresh(self, install: Install, user: str) -> None:
        key = _opened_key(install, user)
        if key in await self._assistant.kept(key):
            await self.show(install, user)


def _opened_key(install: Install, user: str) -> str:
    return install.workspace.id(HOME, user)


def _view(controls: Controls, results: list[Result], *, paused: bool) -> Json:
    def label(name: str) -> Result:
        return Result(f"slack_home_{name}", locale=results[0].locale)

    actions = [
        Action(label("all"), "/memory"),
        Action(label("resume"), "/memory resume") if paused else Action(label("pause"), "/memory pause"),
        Action(label("export"), "/memory export"),
        Action(label("erase"), "/forget everything", dangerous=True),
    ]
    field = {
        "type": "plain_text_input",
        "action_id": SEARCH,
        "placeholder": plain_text(render(label("search_hint"))),
        "max_length": MAX_SEARCH_CHARS,
        "dispatch_action_config": {"trigger_actions_on": ["on_enter_pressed"]},
    }
    blocks = [
        {"type": "header", "text": plain_text(render(label("title")))},
        controls.buttons(actions, REPLACE),
        {"type": "input", "dispatch_action": True, "label": plain_text(render(label("search"))), "element": field},
    ]
    for result in results:
        blocks.append({"type": "divider"})
        blocks += [block for part in result_parts(result, controls) for block in part.blocks()]
    return {"type": "home", "blocks": blocks[:MAX_BLOCKS]}


async def _suggest_prompts(install: Install, event: Json) -> None:
    profile = await install.profiles.get(new_deadline(), event["user"])
    prompts = suggested_prompts(profile.locale)
    await call(install.client.assistant_threads_setSuggestedPrompts(channel_id=event["channel"], prompts=prompts))
