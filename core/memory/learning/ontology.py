"""The entity and relation types that the extraction model is offered: the built-in ones and the operator's own."""

import json
import keyword
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError, create_model

from core.domain.encoding import decode_text
from core.domain.errors import SetupError
from core.domain.export import RESERVED_EDGE_PROPERTIES, RESERVED_NODE_PROPERTIES
from core.domain.text import make_storable

type Types = dict[str, type[BaseModel]]

MAX_FILE_BYTES = 1_000_000
_BUILT_IN_ENTITIES = ("Person", "Place", "Organisation", "Project", "Preference", "Event", "Thing")
_BUILT_IN_RELATIONS = ("IS_CALLED", "KNOWS", "LIVES_IN", "WORKS_AT", "WORKS_ON", "PREFERS", "AVOIDS", "ATTENDS")


@dataclass(frozen=True)
class Ontology:
    entities: Types
    relations: Types

    def describe(self) -> str:
        """Write the types for the prompt. The built-in ones need no more than their names."""
        lines = [f"Types: {', '.join(self.entities)}. Relations: {', '.join(self.relations)} or your own."]
        for name, model in (*self.entities.items(), *self.relations.items()):
            if model.__doc__:
                fields = json.dumps(model.model_json_schema(), ensure_ascii=False)
                request = (
                    f' Add "fields" to it, with what the message says of these: {fields}' if model.model_fields else ""
                )
                lines.append(f"{name}: {' '.join(model.__doc__.split())}{request}")
        return "\n".join(lines)

    @property
    def has_fields(self) -> bool:
        return any(model.model_fields for model in (*self.entities.values(), *self.relations.values()))

    def entity_label(self, name: str) -> str | None:
        return _find_name(name, self.entities)

    def relation_name(self, name: str) -> str:
        return _find_name(name, self.relations) or "_".join(name.upper().split())

    def entity_attributes(self, labels: Sequence[str], values: Mapping[str, Any]) -> dict[str, Any]:
        return _valid_fields(next((self.entities[label] for label in labels if label in self.entities), None), values)

    def relation_attributes(self, relation: str, values: Mapping[str, Any]) -> dict[str, Any]:
        return _valid_fields(self.relations.get(relation), values)


def _find_name(name: str, types: Types) -> str | None:
    return next((known for known in types if known.casefold() == name.strip().casefold()), None)


def _valid_fields(model: type[BaseModel] | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that the operator's type accepts and that can be stored. A bad one does not cost the others."""
    if model is None:
        return {}
    given = {name: value for name, value in values.items() if value is not None}
    while given:
        try:
            # Defaults are left out, because they would overwrite what an earlier message said.
            valid = model.model_validate(given).model_dump(mode="json", exclude_none=True, exclude_unset=True)
            return {name: value for name, value in valid.items() if name.isidentifier() and _is_storable(value)}
        except ValidationError as error:
            refused = {part for detail in error.errors() for part in detail["loc"][:1]} & given.keys()
        except Exception:  # The operator's own validator may raise anything.
            break
        if not refused:
            break
        # A refused number is tried again as text, since models write a dose or a shoe size without quotes.
        as_text = {name: str(given[name]) for name in given if name in refused and type(given[name]) in (int, float)}
        given = {name: value for name, value in given.items() if name not in refused} | as_text
    return {}


def _is_storable(value: object) -> bool:
    """Whether the journal, the graph databases and an export all take a JSON value."""
    if isinstance(value, dict):
        return all(map(_is_storable, [*value, *value.values()]))
    if isinstance(value, list):
        return all(map(_is_storable, value))
    if isinstance(value, str):
        return make_storable(value) == value
    return not isinstance(value, int | float) or abs(value) < 2**63


def load_ontology(file: Path | None) -> Ontology:
    """Return the built-in types, extended or overridden by those in the operator's Python file."""
    namespace = _run_types_file(file) if file else {}
    if file and not namespace.keys() & {"ENTITY_TYPES", "RELATION_TYPES"}:
        raise SetupError("WHILOM_TYPES_FILE defines no types. Give it an ENTITY_TYPES or a RELATION_TYPES dict.")
    return Ontology(
        _plain_types(_BUILT_IN_ENTITIES) | _validate_types(namespace, "ENTITY_TYPES", RESERVED_NODE_PROPERTIES),
        _plain_types(_BUILT_IN_RELATIONS) | _validate_types(namespace, "RELATION_TYPES", RESERVED_EDGE_PROPERTIES),
    )


def _plain_types(names: Sequence[str]) -> Types:
    return {name: create_model(name) for name in names}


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


def _validate_types(namespace: dict[str, Any], variable: str, reserved_fields: Sequence[str]) -> Types:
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
        if reserved := sorted(model.model_fields.keys() & reserved_fields):
            raise SetupError(f"{label} has a field that Graphiti uses itself. Rename `{reserved[0]}`.")
        try:
            model.model_json_schema()
        except PydanticUserError:
            raise SetupError(
                f"{label} has no JSON schema. Give its fields plain types, such as `str | None`."
            ) from None
    return types
