"""The public surface is a promise. Add to public_api.txt; never change or remove a line of it."""

import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

import attrs
import pytest

import hemory
from tests.shared import ROOT

MODULES = ["hemory", "hemory.backend", "hemory.parse", "hemory.testing"]
MODULES += [
    f"hemory.integrations.{name}"
    for name in "anthropic gemini langchain mcp openai openai_agents pydantic_ai".split()
]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters]
    shown = str(inspect.Signature(bare))
    return shown.replace(
        repr(hemory.TRANSCRIPT_SEARCH_DESCRIPTION), "TRANSCRIPT_SEARCH_DESCRIPTION"
    )


def surface(module):
    for name in sorted(module.__all__):
        thing, where = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isfunction(thing):
            yield where + signature(thing)
        elif not inspect.isclass(thing) or name == "LineKey":
            yield where
        elif issubclass(thing, Exception):
            bases = [base.__name__ for base in thing.__mro__[1:] if "Error" in base.__name__]
            yield " < ".join([where, *bases])
        else:
            is_built = not getattr(thing, "_is_protocol", False) and name not in (
                "Tool",
                "VaultContract",
            )
            yield where + (signature(thing) if is_built else "")
            fields = attrs.fields_dict(thing) if attrs.has(thing) else getattr(thing, "_fields", ())
            for member in vars(thing):
                if not member.startswith(("_", "test_")) and member not in fields:
                    method = getattr(thing, member)
                    yield f"{where}.{member}{signature(method) if callable(method) else ''}"


@pytest.mark.parametrize("name", MODULES)
def test_names_and_signatures_are_pinned_and_documented(name):
    module = pytest.importorskip(name, exc_type=ImportError)
    pinned = (ROOT / "tests" / "public_api.txt").read_text(encoding="utf-8").split("\n\n")
    assert "\n".join(surface(module)) == pinned[MODULES.index(name)].strip()
    documented = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [each for each in module.__all__ if not re.search(rf"`{each}[`(]", documented)] == []


def test_every_other_module_is_private():
    def public_modules(package):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if "._" not in found.name:
                yield found.name
                if found.ispkg:
                    yield from public_modules(importlib.import_module(found.name))

    assert set(public_modules(hemory)) == {*MODULES[1:], "hemory.integrations"}


def test_importing_hemory_loads_no_framework_importer_or_test_code():
    script = (
        "import sys; old = set(sys.modules); from hemory import *; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert {p for p in packages if p[0] != "_"} <= {
        "hemory",
        "attr",
        "attrs",
        "dateutil",
        "six",
        "tzdata",
    }
    assert [
        n for n in loaded if re.match(r"hemory\.(_importers\.|_cli|testing|integrations)", n)
    ] == []
