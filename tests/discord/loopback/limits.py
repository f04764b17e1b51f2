"""What Discord's documentation demands of a request's body. Each function yields the rules that one breaks."""

import re

from discord import Locale


def units(text):
    return len(text.encode("utf-16-le")) // 2


def _unless(is_valid, rule):
    return [] if is_valid else [rule]


def of_message(body):
    text = body.get("content") or ""
    yield from _unless(text.strip(), "a message is not empty")
    yield from _unless(units(text) <= 2000, "a message has at most 2,000 characters")
    yield from _unless(len(str(body.get("nonce"))) <= 25, "a nonce has at most 25 characters")
    rows = body.get("components", [])
    controls = [control for row in rows for control in row["components"]]
    yield from _unless(len(rows) <= 5 and all(row["type"] == 1 for row in rows), "a message has at most five rows")
    yield from _unless(len({each["custom_id"] for each in controls}) == len(controls), "a custom_id is unique")
    for row in rows:
        kinds = [control["type"] for control in row["components"]]
        yield from _unless(kinds == [3] or (set(kinds) == {2} and len(kinds) <= 5), "a row is a menu or five buttons")
    for control in controls:
        yield from _unless(1 <= units(control["custom_id"]) <= 100, "a custom_id has 1 to 100 characters")
        if control["type"] == 2:
            yield from _unless(1 <= units(control["label"]) <= 80, "a button's label has 1 to 80 characters")
            yield from _unless(control["style"] in (1, 2, 3, 4), "a button with a custom_id is no link")
        else:
            yield from _unless(control["options"], "a menu has an option")
            yield from of_choices(control["options"], "label")
            values = [option["value"] for option in control["options"]]
            yield from _unless(len(set(values)) == len(values), "an option's value is unique")


def of_choices(choices, shown):
    yield from _unless(len(choices) <= 25, "there are at most 25 choices")
    texts = [choice[part] for choice in choices for part in (shown, "value")]
    yield from _unless(all(1 <= units(text) <= 100 for text in texts), "a choice has 1 to 100 characters")


def of_command(command, user_installs):
    yield from _unless(user_installs or command["integration_types"] == [0], "the app cannot be installed by a user")
    if command["type"] == 1:
        yield from _of_entry(command)
        yield from _unless(_size(command) <= 8000, "a command's names and descriptions have at most 8,000 characters")
        return
    names = _with_translations(command, "name")
    yield from _unless(all(1 <= len(name) <= 32 for name in names), "a name has 1 to 32 characters")
    yield from _unless(not command.get("description"), "a message command has no description")


def _of_entry(entry):
    options = entry.get("options", [])
    required = [bool(option.get("required")) for option in options]
    descriptions = _with_translations(entry, "description")
    yield from _unless(re.fullmatch(r"[-_a-z0-9]{1,32}", entry["name"]), "a name has 1 to 32 small letters")
    yield from _unless(all(1 <= len(text) <= 100 for text in descriptions), "a description has 1 to 100 characters")
    yield from _unless(len(options) <= 25, "a command has at most 25 options")
    yield from _unless(required == sorted(required, reverse=True), "required options come first")
    yield from _unless(len({option["name"] for option in options}) == len(options), "an option's name is unique")
    yield from _unless(
        entry["type"] != 2 or {each["type"] for each in options} == {1}, "a group holds only subcommands"
    )
    for option in options:
        yield from _of_entry(option)


def _size(entry):
    own = sum(max(map(len, _with_translations(entry, field))) for field in ("name", "description"))
    return own + sum(map(_size, entry.get("options", [])))


def _with_translations(entry, field):
    translations = entry.get(f"{field}_localizations") or {}
    return [entry[field], *(translations[Locale(tag).value] for tag in translations)]
