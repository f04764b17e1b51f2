"""The entity and relation types that the extraction model is offered: the built-in ones and the operator's own."""

import keyword
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from graphiti_core.edges import EntityEdge
from graphiti_core.nodes import EntityNode
from pydantic import BaseModel, PydanticUserError, create_model

from core.domain.encoding import decode_text
from core.domain.errors import SetupError

type Types = dict[str, type[BaseModel]]

MAX_FILE_BYTES = 1_000_000
# The built-in types have no fields, because each entity or fact whose type has fields costs an extra model call.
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
    "LIVES_IN": "Has their home in, or has moved to.",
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
    def relations_prompt(self) -> str:
        """The relations as prompt text. Graphiti's `edge_types` says the same in three times as many tokens."""
        lines = (f"{name}: {' '.join((model.__doc__ or '').split())}" for name, model in self.relations.items())
        return "\n".join(["Use one of these as the relation_type where it fits, and otherwise your own.", *lines])


def load_ontology(file: Path | None) -> Ontology:
    """Return the built-in types, extended or overridden by those in the operator's Python file."""
    namespace = _run_types_file(file) if file else {}
    if file and not namespace.keys() & {"ENTITY_TYPES", "RELATION_TYPES"}:
        raise SetupError("WHILOM_TYPES_FILE defines no types. Give it an ENTITY_TYPES or a RELATION_TYPES dict.")
    return Ontology(
        _models_from_descriptions(_ENTITIES) | _validate_types(namespace, "ENTITY_TYPES", EntityNode),
        _models_from_descriptions(_RELATIONS) | _validate_types(namespace, "RELATION_TYPES", EntityEdge),
    )


def _models_from_descriptions(descriptions: dict[str, str]) -> Types:
    return {name: create_model(name, __doc__=description) for name, description in descriptions.items()}


def _read_types_file(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SetupError("WHILOM_TYPES_FILE is larger than 1 MB. Name the Python file that holds your types.")
        return decode_text(data)
    except OSError as error:
        raise SetupError(f"WHILOM_TYPES_FILE cannot be read ({error.strerror}). Name a Python file.") from None
    except UnicodeError:
        raise SetupError("WHILOM_TYPES_FILE is in an unknown encoding. Save it as UTF-8.") from None


def _run_types_file(file: Path) -> dict[str, Any]:
    """Execute the operator's file and return its global names."""
    source = _read_types_file(file)
    # Pydantic looks up postponed annotations in the model's module.
    module = sys.modules["whilom_types"] = ModuleType("whilom_types")
    module.__file__ = str(file)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        reason = " ".join(str(error).split())
        if isinstance(error, SyntaxError) and error.filename == str(file):
            lines, reason = [error.lineno], error.msg
        location = f", line {lines[-1]}" if lines else ""
        raise SetupError(f"WHILOM_TYPES_FILE{location}: {type(error).__name__}: {reason}. Correct the file.") from None
    return vars(module)


def _validate_types(namespace: dict[str, Any], variable: str, stored_as: type[BaseModel]) -> Types:
    types = namespace.get(variable, {})
    if not isinstance(types, dict):
        raise SetupError(f"WHILOM_TYPES_FILE: make {variable} a dict from names to Pydantic models.")
    for name, model in types.items():
        label = f"WHILOM_TYPES_FILE: {variable}[{name!r}]"
        is_identifier = isinstance(name, str) and name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if not is_identifier or name in ("Entity", "Episodic", "Community", "Whilom"):
            raise SetupError(f"{label} needs another name, of letters, digits and underscores.")
        if not (isinstance(model, type) and issubclass(model, BaseModel) and model.__doc__):
            raise SetupError(f"{label} should be a Pydantic model whose docstring says when it applies.")
        if reserved := sorted(model.model_fields.keys() & stored_as.model_fields.keys()):
            raise SetupError(f"{label} has a field that Graphiti uses itself. Rename `{reserved[0]}`.")
        try:
            model.model_json_schema()
        except PydanticUserError:
            raise SetupError(
                f"{label} has no JSON schema. Give its fields plain types, such as `str | None`."
            ) from None
    return types
