"""WHILOM_TYPES_FILE."""

import re
from pathlib import Path

import pytest

from core.domain.errors import SetupError
from core.memory.learning.ontology import load_ontology

HEAD = "from pydantic import BaseModel\n"
PET = HEAD + 'class Pet(BaseModel):\n    """An animal that someone keeps."""\n'
GOOD = PET + '    breed: str | None = None\nENTITY_TYPES = {"Pet": Pet}\n'


@pytest.fixture
def load(tmp_path):
    def written_and_loaded(source, encoding="utf-8", name="types.py"):
        (tmp_path / name).write_bytes(source.encode(encoding))
        return load_ontology(tmp_path / name)

    return written_and_loaded


def test_own_types_join_the_built_in_ones(load):
    assert list(load(GOOD).entities) == [
        "Person",
        "Place",
        "Organisation",
        "Project",
        "Preference",
        "Event",
        "Thing",
        "Pet",
    ]


def test_the_example_in_the_docs_loads(load):
    page = (Path(__file__).parents[2] / "docs" / "learning.md").read_text()
    ontology = load(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])

    assert ("Pet" in ontology.entities, "TAKES" in ontology.relations) == (True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(load, encoding):
    assert list(load(GOOD.replace("\n", "\r\n"), encoding, "types.txt").entities["Pet"].model_fields) == ["breed"]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("", "defines no types"),
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="too large"),
        (HEAD + "class Pet(BaseModel)\n", "line 2: SyntaxError"),
        (HEAD + "import no_such_module\n", "line 2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
        (PET + "ENTITY_TYPES = [Pet]", "make ENTITY_TYPES a dict"),
        (PET + 'ENTITY_TYPES = {"My pet": Pet}', "letters, digits and underscores"),
        (PET + 'ENTITY_TYPES = {"Entity": Pet}', "needs another name"),
        (PET + 'RELATION_TYPES = {"KEEPS": Pet()}', "should be a Pydantic model"),
        (HEAD + 'class Pet(BaseModel): pass\nENTITY_TYPES = {"Pet": Pet}', "docstring"),
        (GOOD.replace("breed", "name"), "Rename `name`"),
        (GOOD.replace("str | None", '"Breed"'), "JSON schema"),
    ],
)
def test_a_faulty_file_gets_one_line_with_the_setting_and_the_cause(load, source, complaint):
    with pytest.raises(SetupError, match=rf"\AWHILOM_TYPES_FILE.*{complaint}.*\Z"):
        load(source)


def test_a_file_in_another_encoding_is_named_as_such(load):
    with pytest.raises(SetupError, match="Save it as UTF-8"):
        load(GOOD.replace("animal", "animal à soi"), "cp1252")


@pytest.mark.parametrize("name", ["missing.py", "."])
def test_a_path_that_is_no_file_is_named(tmp_path, name):
    with pytest.raises(SetupError, match="WHILOM_TYPES_FILE cannot be read"):
        load_ontology(tmp_path / name)


FIELDS = """
    breed: str | None = None
    size: str = "unknown"
    age: int | None = None
    weight: float | None = None
    toys: list[str] = []

    @field_validator("toys")
    @classmethod
    def check(cls, toys):
        return [toys[0], *toys]

ENTITY_TYPES = {"Pet": Pet}
"""


@pytest.mark.parametrize(
    ("odd", "kept"),
    [
        ({"size": 3}, {"size": "3"}),
        ({"age": "three"}, {}),
        ({"age": 10**30}, {}),
        ({"weight": float("nan")}, {}),
        ({"size": "big\0"}, {}),
        ({"size": None, "colour": "red"}, {}),
    ],
)
def test_an_odd_value_costs_no_other_field_and_no_default_is_stored(load, odd, kept):
    ontology = load("from pydantic import field_validator\n" + PET + FIELDS)

    assert ontology.entity_attributes(["Pet"], {"breed": "pug"} | odd) == {"breed": "pug"} | kept


@pytest.mark.parametrize("values", [{"toys": []}, {"toys": ["\ud800"]}], ids=["a validator fails", "a lone surrogate"])
def test_a_value_that_cannot_be_checked_or_stored_does_not_fail_its_message(load, values):
    ontology = load("from pydantic import field_validator\n" + PET + FIELDS)

    assert ontology.entity_attributes(["Pet"], values) == {}


async def test_an_operators_own_type_is_offered_and_its_fields_are_filled(learning_bot, model, tmp_path):
    (tmp_path / "types.py").write_text(
        "from __future__ import annotations\nfrom pydantic import BaseModel\nfrom typing import Optional\n"
        'class Pet(BaseModel):\n    """An animal that someone keeps."""\n    breed: Optional[str] = None\n'
        'ENTITY_TYPES = {"Pet": Pet}\n'
    )
    await learning_bot.restart(WHILOM_TYPES_FILE=tmp_path / "types.py")

    await learning_bot.tell("My dog is Rex, and his breed is beagle. I live in Seoul")

    assert set(learning_bot.rows("SELECT name, labels, attributes FROM entities")) == {
        ("User", '["Entity", "Person"]', "{}"),
        ("Rex", '["Entity", "Pet"]', '{"breed": "beagle"}'),
        ("Seoul", '["Entity", "Place"]', "{}"),
    }


async def test_an_operators_own_relation_is_offered_and_its_fields_are_filled(learning_bot, model, tmp_path):
    (tmp_path / "types.py").write_text(
        'from pydantic import BaseModel\nclass Job(BaseModel):\n    """Is paid by."""\n    team: str | None = None\n'
        'RELATION_TYPES = {"WORKS_AT": Job}\n'
    )
    await learning_bot.restart(WHILOM_TYPES_FILE=tmp_path / "types.py")

    await learning_bot.tell("I work at Acme, and my team is billing")

    assert "Is paid by." in model.extractions[0].prompt
    assert learning_bot.rows("SELECT relation, attributes FROM facts") == [("WORKS_AT", '{"team": "billing"}')]


async def test_the_built_in_types_are_offered_and_cost_no_call_of_their_own(learning_bot, model):
    await learning_bot.tell("I live in Seoul")

    for name in ("Person", "Place", "Organisation", "Project", "Preference", "Event", "LIVES_IN", "WORKS_AT"):
        assert name in model.extractions[0].prompt
    assert [call.shape for call in model.extractions] == ["Proposal"]
