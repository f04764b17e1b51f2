"""Describes exported names and catalogue entries in a form that can be stored and compared with a later release."""

import inspect
from enum import Enum
from string import Formatter

from pydantic import BaseModel


def placeholders_of(sentence):
    return sorted({name for _, name, _, _ in Formatter().parse(sentence) if name})


def arguments_of(exported):
    """Map each public member to its parameters. The key of a function itself, or of a constructor, is "()"."""
    if inspect.isfunction(inspect.unwrap(exported)):
        return {"()": _parameters(exported)}
    if not inspect.isclass(exported):
        return {}
    if issubclass(exported, Enum):
        return {f"{member.name}={member.value}": [] for member in exported}
    members = {}
    if issubclass(exported, BaseModel):
        members |= {name: [] for name in exported.model_fields}
    elif "__dataclass_fields__" in vars(exported):
        members["()"] = _parameters(exported)
    for base in exported.__mro__:
        if base.__module__.startswith("core."):
            for name in vars(base):
                if not name.startswith(("_", "model_")):
                    member = getattr(exported, name, None)
                    members[name] = _parameters(member) if inspect.isroutine(member) else []
    return members


def _parameters(function):
    """Each parameter's name, after `*` if it is keyword-only, and before `=` if it has a default."""
    return [
        f"{'*' if p.kind is p.KEYWORD_ONLY else ''}{p.name}{'' if p.default is p.empty else '='}"
        for p in inspect.signature(function).parameters.values()
    ]
