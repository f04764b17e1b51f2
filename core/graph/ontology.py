"""The types of entities and relations that extraction is offered."""

import keyword
import runpy
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphiti_core.edges import EntityEdge
from graphiti_core.nodes import EntityNode
from pydantic import BaseModel, create_model

from core.errors import SetupError

type Types = dict[str, type[BaseModel]]

# None has fields: each typed entity or fact with fields costs a model call of its own.
_ENTITIES = {
    "Person": "A human being.",
    "Place": "A town, country, address or venue.",
    "Organisation": "A company, school, team or other body.",
    "Project": "A named piece of work, or a goal.",
    "Preference": "A taste, diet, language or style that someone prefers or avoids.",
    "Event": "A particular occasion, trip or appointment.",
}
_RELATIONS = {
    "IS_CALLED": "Goes by this name.",
    "KNOWS": "Is a relative, partner, friend or colleague of.",
    "LIVES_IN": "Has their home in.",
    "WORKS_AT": "Works or studies at.",
    "WORKS_ON": "Is involved in this project.",
    "PREFERS": "Likes or chooses.",
    "AVOIDS": "Dislikes, or must not have.",
    "ATTENDS": "Takes part in this event.",
}


@dataclass(frozen=True)
class Ontology:
    entities: Types
    relations: Types

    @property
    def signatures(self) -> dict[tuple[str, str], list[str]]:
        return {("Entity", "Entity"): list(self.relations)}


def load_ontology(file: Path | None) -> Ontology:
    """The built-in types, with those of the operator's Python file added or put in their place."""
    own = _run(file) if file else {}
    if file and not own.keys() & {"ENTITY_TYPES", "RELATION_TYPES"}:
        raise SetupError("WHILOM_TYPES_FILE defines no types. Give it an ENTITY_TYPES or a RELATION_TYPES dict.")
    return Ontology(
        _described(_ENTITIES) | _checked(own, "ENTITY_TYPES", EntityNode),
        _described(_RELATIONS) | _checked(own, "RELATION_TYPES", EntityEdge),
    )


def _described(descriptions: dict[str, str]) -> Types:
    return {name: create_model(name, __doc__=description) for name, description in descriptions.items()}


def _run(file: Path) -> dict[str, Any]:
    try:
        names = runpy.run_path(str(file))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        place = f", line {lines[-1]}" if lines else ""
        reason = " ".join(str(error).split())
        raise SetupError(f"WHILOM_TYPES_FILE{place}: {type(error).__name__}: {reason}. Correct the file.") from None
    for value in names.values():
        if isinstance(value, type) and issubclass(value, BaseModel) and value is not BaseModel:
            value.model_rebuild(raise_errors=False, _types_namespace=names)
    return names


def _checked(names: dict[str, Any], variable: str, stored_as: type[BaseModel]) -> Types:
    types = names.get(variable, {})
    if not isinstance(types, dict):
        raise SetupError(f"WHILOM_TYPES_FILE: make {variable} a dict from names to Pydantic models.")
    for name, model in types.items():
        where = f"WHILOM_TYPES_FILE: {variable}[{name!r}]"
        plain = isinstance(name, str) and name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if not plain or name in ("Entity", "Episodic", "Community", "Whilom"):
            raise SetupError(f"{where} needs another name, of letters, digits and underscores.")
        if not (isinstance(model, type) and issubclass(model, BaseModel) and model.__doc__):
            raise SetupError(f"{where} should be a Pydantic model whose docstring says when it applies.")
        if taken := sorted(model.model_fields.keys() & stored_as.model_fields.keys()):
            raise SetupError(f"{where} has a field that Graphiti uses itself. Rename `{taken[0]}`.")
    return types
