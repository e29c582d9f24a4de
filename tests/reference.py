"""The reference pages, from the code. `python -m tests.reference` writes them again."""

import importlib
import inspect
from argparse import _SubParsersAction

import attrs

from tests.internals import TASKS, build_parser
from tests.shared import ROOT
from tests.test_public_api import MODULES, fields_of

MARK = "<!-- The rest of this page is written by `python -m tests.reference`. -->\n"


def api():
    for name in MODULES:
        module = importlib.import_module(name)
        names = sorted(module.__all__, key=str.lower)
        yield f"\n## {name}\n"
        described = [
            each for each in names if name == "hemory" or _is_record(name, getattr(module, each))
        ]
        for each in described:
            yield f"- `{each}`: {_summary(getattr(module, each))}"
        if rest := [f"`{each}`" for each in names if each not in described]:
            yield "\n" * bool(described) + ", ".join(rest)


def _is_record(module, thing):
    return module == "hemory.parse" and inspect.isclass(thing) and attrs.has(thing)


def _summary(thing):
    if isinstance(thing, str):
        return "a constant."
    if inspect.isclass(thing) and (fields := [f for f in fields_of(thing) if f[0] != "_"]):
        return f"has {', '.join(f'`{each}`' for each in fields)}."
    sentence = inspect.getdoc(thing).partition("\n")[0].partition(". ")[0].rstrip(".")
    return f"{sentence[0].lower()}{sentence[1:]}."


def commands():
    (parsers,) = (each for each in build_parser()._actions if isinstance(each, _SubParsersAction))
    for task, names in TASKS.items():
        yield f"\n## To {task}\n"
        for name in names:
            command = parsers.choices[name]
            own = [
                each
                for each in command._actions
                if each.dest not in ("help", "vault", "vault_name")
            ]
            words = [(each.metavar or each.dest).upper() for each in own if not each.option_strings]
            flags = " ".join(each.option_strings[-1] for each in own if each.option_strings)
            yield f"- `{' '.join([name, *words])}`: {command.description}." + f" `{flags}`" * bool(
                flags
            )


PAGES = {"docs/api.md": api, "docs/command-line.md": commands}


def page(name):
    written = (ROOT / name).read_text(encoding="utf-8").partition(MARK)[0]
    return written + MARK + "\n".join(PAGES[name]()) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        (ROOT / name).write_text(page(name), encoding="utf-8")
