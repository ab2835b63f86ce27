"""The schemas as an editor uses them, and the reference that describes them."""

import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from bisector.plan import shape
from bisector.plan.load import load_plan
from bisector.plan.schemas import file_schema, plan_kinds, schema_files
from tests.plan.loading import EVERYTHING, ROOT

REFERENCE = (ROOT / "docs/plans.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```yaml\n(version: 1\n.*?)```", REFERENCE, re.DOTALL)


def schema(kind):
    return file_schema(kind, plan_kinds())


def validator(kind):
    return shape.validator(kind, plan_kinds())


def keys(rules):
    if isinstance(rules, dict):
        yield from rules.get("properties", {}).items()
        for inner in rules.values():
            yield from keys(inner)


def description(rules):
    if "description" in rules or "$ref" not in rules:
        return rules.get("description")
    target = schema("plan")
    for step in rules["$ref"].partition("#/")[2].split("/"):
        target = target[step]
    return description(target)


def test_the_files_are_those_that_the_kinds_generate():
    for name, text in schema_files(plan_kinds()).items():
        assert (ROOT / "schemas" / name).read_text(encoding="utf-8") == text, "run `make schemas`"


@pytest.mark.parametrize("kind", ["plan", "site"])
def test_every_key_has_a_description(kind):
    Draft202012Validator.check_schema(schema(kind))
    described = [(key, description(rules)) for key, rules in keys(schema(kind))]
    assert described
    assert [key for key, text in described if not text] == []


@pytest.mark.parametrize(
    "path",
    [EVERYTHING, *sorted(ROOT.glob("plans/*.yaml")), *sorted(ROOT.glob("plans/sites/*.yaml"))],
    ids=lambda path: path.stem,
)
def test_an_editor_finds_nothing_wrong_with_a_good_file(path):
    kind = "site" if path.parent.name == "sites" else "plan"
    validator(kind).validate(yaml.safe_load(path.read_bytes()))


@pytest.mark.parametrize(
    "line", ["allow: all", "gates: {lease: 30}", "gates: {wait: soon}", "hosts: {a: {sudo: maybe}}"]
)
def test_an_editor_marks_a_bad_value(line):
    assert not validator("site").is_valid(yaml.safe_load(line))


def test_the_reference_names_every_key():
    spans = " ".join(re.findall(r"`([^`\n]+)`", REFERENCE))
    assert {key for key, _ in keys(schema("plan"))} <= set(re.findall(r"\w+", spans))


def test_the_examples_in_the_reference_load(tmp_path):
    assert len(EXAMPLES) >= 3
    for example in EXAMPLES:
        (tmp_path / "plan.yaml").write_text(example, encoding="utf-8")
        assert not load_plan(tmp_path / "plan.yaml", environ={}).warnings
