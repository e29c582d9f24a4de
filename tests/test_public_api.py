"""The public surface is a promise. public_api.txt pins it, and each release keeps a copy."""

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
MODULES += ["hemory.postgres", "hemory.voices"]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters]
    shown = str(inspect.Signature(bare))
    return shown.replace(
        repr(hemory.TRANSCRIPT_SEARCH_DESCRIPTION), "TRANSCRIPT_SEARCH_DESCRIPTION"
    )


def fields_of(thing):
    return attrs.fields_dict(thing) if attrs.has(thing) else getattr(thing, "_fields", ())


def members(thing):
    private_bases = thing.__bases__ if thing is hemory.Vault else []
    for owner in (thing, *private_bases):
        for member in vars(owner):
            if not member.startswith(("_", "test_")) and member not in fields_of(thing):
                yield member, getattr(thing, member)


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
            for member, method in members(thing):
                yield f"{where}.{member}{signature(method) if callable(method) else ''}"


@pytest.mark.parametrize("name", MODULES)
def test_names_and_signatures_are_pinned_and_documented(name):
    module = pytest.importorskip(name, exc_type=ImportError)
    pinned = (ROOT / "tests" / "public_api.txt").read_text(encoding="utf-8").split("\n\n")
    assert "\n".join(surface(module)) == pinned[MODULES.index(name)].strip()
    documented = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [each for each in module.__all__ if not re.search(rf"`{each}[`(]", documented)] == []


def undocumented(thing):
    """What `help(thing)` leaves unsaid."""
    doc = inspect.getdoc(thing) or ""
    if not doc:
        return ["everything"]
    is_built = inspect.isclass(thing) and "__init__" in vars(thing) and thing is not hemory.Tool
    if inspect.isroutine(thing) or (is_built and not getattr(thing, "_is_protocol", False)):
        names = [name for name in inspect.signature(thing).parameters if name != "self"]
    else:
        names = list(fields_of(thing)) if inspect.isclass(thing) else []
    missing = [
        name for name in names if not re.search(rf"\b{name}: |`{name}\b|<= \w+ < {name}", doc)
    ]
    returns = inspect.isroutine(thing) and inspect.signature(thing).return_annotation is not None
    if returns and not re.search(r"\b[Rr]eturns?\b|`Vault\.\w+` describes", doc):
        missing.append("its result")
    return missing


@pytest.mark.parametrize("name", MODULES)
def test_help_gives_the_arguments_and_the_result_of_everything_public(name):
    module = pytest.importorskip(name, exc_type=ImportError)
    things = {each: getattr(module, each) for each in module.__all__ if each != "LineKey"}
    for each, thing in list(things.items()):
        if inspect.isclass(thing):
            things |= {f"{each}.{member}": method for member, method in members(thing)}
    gaps = {
        each: undocumented(thing)
        for each, thing in things.items()
        if callable(thing) or isinstance(thing, property)
    }
    assert {each: gap for each, gap in gaps.items() if gap} == {}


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


if __name__ == "__main__":  # pins the surface as it is now
    pinned = ("\n".join(surface(importlib.import_module(name))) for name in MODULES)
    (ROOT / "tests" / "public_api.txt").write_text("\n\n".join(pinned) + "\n", encoding="utf-8")
