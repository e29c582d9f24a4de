"""Opening the vault that a command names."""

import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from hemory._backends.sqlite.vault import SQLiteVault
from hemory._cli.terminal import remark
from hemory._storage.files import read_path
from hemory._storage.lookup import read_settings
from hemory._tools.pages import localizer
from hemory._values.errors import InvalidInputError, VaultError
from hemory._values.instants import read_iso
from hemory._values.zones import zone_names
from hemory._vault import Vault


def existing(options: Namespace, *, read_only: bool) -> SQLiteVault:
    path = _path(options)
    if not _exists(path):
        raise VaultError(f"{path}: no such vault; `hemory import` or `hemory sync` creates one")
    return SQLiteVault(path, read_only=read_only)


def existing_or_new(options: Namespace, timezone: str | None) -> SQLiteVault:
    path = _path(options)
    if _exists(path):
        return SQLiteVault(path)
    zone = timezone or machine_zone()
    vault = SQLiteVault(path, zone)
    if zone is None:
        remark(f"Created {path}. This machine's timezone is unknown; `hemory timezone` sets one.")
    else:
        whose = "" if timezone else " (this machine's)"
        remark(f"Created {path} with the timezone {zone}{whose}.")
    return vault


def for_restoring(options: Namespace) -> SQLiteVault:
    """The export brings its own zone."""
    return SQLiteVault(_path(options))


def zone_of_any(options: Namespace) -> str | None:
    """Give the zone of the vault if one is named and exists, or else the zone that it would get."""
    with suppress(InvalidInputError):
        if _exists(_path(options)):
            with existing(options, read_only=True) as vault, vault.read() as reader:
                return read_settings(reader).timezone
    return machine_zone()


def with_offset(time: str, vault: Vault) -> str:
    """A person who gives a date or a time without an offset means their own zone."""
    moment = read_iso(time)
    if moment is None or moment.tzinfo:
        return time
    with vault.read() as reader:
        return moment.replace(tzinfo=localizer(reader).zone(None)).isoformat()


def machine_zone() -> str | None:
    """The IANA name of the local zone, which the standard library does not give."""
    candidates = [os.environ.get("TZ", "").lstrip(":")]
    if not candidates[0]:
        with suppress(OSError):
            candidates.append(os.readlink("/etc/localtime"))
        with suppress(OSError, ValueError):
            candidates.append(Path("/etc/timezone").read_text("ascii").strip())
    names = (candidate.rpartition("zoneinfo/")[2] for candidate in candidates)
    return next((name for name in names if name in zone_names()), None)


def _path(options: Namespace) -> Path:
    given = getattr(options, "vault", None) or os.environ.get("HEMORY_VAULT")
    if not given:
        raise InvalidInputError("name the vault with --vault PATH, or set HEMORY_VAULT")
    return read_path(given)


def _exists(path: Path) -> bool:
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)
