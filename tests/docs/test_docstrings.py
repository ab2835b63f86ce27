"""Every module, class, public function and public method in the source has a docstring."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "bisect"
PARTS = {Path(file.relative_to(SOURCE).parts[1]).stem for file in SOURCE.glob("bisector/**/*.py")}


def undocumented(module):
    """The names in a module that lack a docstring. An override may rely on its base's."""
    tree = ast.parse(inspect.getsource(module))
    if not ast.get_docstring(tree):
        yield module.__name__
    for node in tree.body:
        is_class = isinstance(node, ast.ClassDef)
        if (is_class or is_public_function(node)) and not ast.get_docstring(node):
            yield f"{module.__name__}.{node.name}"
        if is_class and not node.name.startswith("_"):
            bases = getattr(module, node.name).__mro__[1:]
            for method in filter(is_public_function, node.body):
                inherited = (getattr(base, method.name, None) for base in bases)
                if not (ast.get_docstring(method) or any(b and b.__doc__ for b in inherited)):
                    yield f"{module.__name__}.{node.name}.{method.name}"


def is_public_function(node):
    return isinstance(node, ast.FunctionDef) and not node.name.startswith("_")


@pytest.mark.parametrize("part", sorted(PARTS))
def test_the_source_is_documented(part):
    files = [*SOURCE.glob(f"bisector/{part}.py"), *SOURCE.glob(f"bisector/{part}/**/*.py")]
    names = (".".join(file.relative_to(SOURCE).with_suffix("").parts) for file in files)
    modules = [importlib.import_module(name.removesuffix(".__init__")) for name in names]

    assert modules
    assert [name for module in modules for name in undocumented(module)] == []


def test_what_counts_as_undocumented(tmp_path, monkeypatch):
    (tmp_path / "sample_module.py").write_text(
        "def public(): ...\n"
        "def _private(): ...\n"
        "class Base:\n"
        "    'Text.'\n"
        "    def told(self): 'Text.'\n"
        "    def untold(self): ...\n"
        "class Child(Base):\n"
        "    def told(self): ...\n"
        "    def untold(self): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    names = undocumented(importlib.import_module("sample_module"))

    assert [name.partition(".")[2] for name in names] == [
        "",
        "public",
        "Base.untold",
        "Child",
        "Child.untold",
    ]
