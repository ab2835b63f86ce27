"""Sends one of our standard-library packages to a host, which then needs nothing installed."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from bisector.remote.keeper.actions import PYTHON, Exec

# Reads the bundle from the first line of standard input, and leaves the rest for the program.
# It has no single quote or backslash, so it passes through any login shell.
BOOTSTRAP = "import sys,json;BUNDLE=json.loads(sys.stdin.buffer.readline());exec(BUNDLE)"
FLAGS = ("-I", "-S", "-B", "-X", "utf8")  # the host's own packages and locale stay out of it

_LOADER = """
import gc, sys
gc.set_threshold(50000)  # imports make many objects, and little garbage
if sys.version_info < (3, 8):
    sys.exit("python3 is older than 3.8")
from importlib.machinery import ModuleSpec

class Loader:
    def find_spec(self, name, path=None, target=None):
        is_package = any(other.startswith(name + ".") for other in SOURCES)
        if is_package or name in SOURCES:
            return ModuleSpec(name, self, is_package=is_package)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(SOURCES.get(module.__name__, ""), module.__name__, "exec"), vars(module))

sys.meta_path.insert(0, Loader())
sys.exit(__import__(PACKAGE + ".main", fromlist=["main"]).main())
"""


@cache
def bundle(package: str) -> str:
    """A line for BOOTSTRAP to read: one script that holds the package and runs its `main.main`."""
    folder = Path(import_module(package).__path__[0])
    sources = {
        f"{package}.{file.stem}".removesuffix(".__init__"): file.read_text(encoding="utf-8")
        for file in sorted(folder.glob("*.py"))
    }
    return json.dumps(f"PACKAGE = {package!a}\nSOURCES = {sources!a}\n{_LOADER}") + "\n"


def program(package: str, request: Mapping[str, Any], dir: str, timeout: float, label: str) -> Exec:
    """Runs a package with `request` as JSON on its standard input."""
    stdin = bundle(package) + json.dumps(request)
    return Exec((PYTHON, *FLAGS, "-c", BOOTSTRAP), dir, timeout=timeout, stdin=stdin, label=label)
