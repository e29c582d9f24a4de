"""Opening the vault that a command names, and finding the timezone that a new vault gets.

The vault is `--vault`, or else `$HEMORY_VAULT`: a SQLite file, or a PostgreSQL server, on which
`--vault-name` picks one of several vaults. Only importing, syncing and restoring create a vault, so
other commands fail on a mistyped path. The PostgreSQL driver is imported only for a server.
"""

import os
import re
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hemory._backends.sqlite_vault import SQLiteVault
from hemory._cli.terminal import remark, working
from hemory._core.errors import InvalidInputError, VaultError
from hemory._core.localizer import read_iso, zone_names
from hemory._core.system import read_path
from hemory._core.text import lazy_pattern, quoted
from hemory._storage.queries import read_settings
from hemory._tools.formatters import localizer
from hemory._vault import Vault

if TYPE_CHECKING:
    from hemory.postgres import PostgresVault


# A URL, or libpq's settings such as `host=db dbname=hemory`.
_SERVER = lazy_pattern(
    r"postgres(?:ql)?[:+]|(?:.*\s)?(?:host|hostaddr|port|dbname|user|password|service)\s*=",
    re.IGNORECASE | re.DOTALL,
)


def existing(options: Namespace, *, read_only: bool) -> "SQLiteVault | PostgresVault":
    """Open the vault, and refuse to create it."""
    if not _exists(options):
        raise VaultError(
            f"{_shown(options)}: no such vault; `hemory import` or `hemory sync` creates one"
        )
    return _opened(options, read_only=read_only)


def existing_or_new(options: Namespace, timezone: str | None) -> "SQLiteVault | PostgresVault":
    """Open the vault, or create it in `timezone` or else the machine's zone, and say so."""
    if _exists(options):
        return _opened(options)
    zone = timezone or machine_zone()
    vault, shown = _opened(options, zone), _shown(options)
    if zone is None:
        remark(f"Created {shown}. This machine's timezone is unknown; `hemory timezone` sets one.")
    else:
        whose = "" if timezone else " (this machine's)"
        remark(f"Created {shown} with the timezone {zone}{whose}.")
    return vault


def for_restoring(options: Namespace) -> "SQLiteVault | PostgresVault":
    """Open or create the vault with no timezone set, since the export being restored has one."""
    return _opened(options)


def zone_of_any(options: Namespace) -> str | None:
    """Give a dry run's zone: the vault's if one is named and exists, or else the machine's."""
    with suppress(InvalidInputError):
        if _exists(options):
            with existing(options, read_only=True) as vault, vault.read() as reader:
                return read_settings(reader).timezone
    return machine_zone()


def with_offset(time: str, vault: Vault) -> str:
    """Add the UTC offset of the vault's timezone to an ISO date or time that has no offset.

    Anything else is returned as it is, for the tool to accept or refuse.
    """
    moment = read_iso(time)
    if moment is None or moment.tzinfo:
        return time
    with vault.read() as reader:
        return moment.replace(tzinfo=localizer(reader).zone(None)).isoformat()


def machine_zone() -> str | None:
    """Find the IANA name of the local zone, which the standard library does not give."""
    candidates = [os.environ.get("TZ", "").lstrip(":")]
    if not candidates[0]:
        with suppress(OSError):
            candidates.append(os.readlink("/etc/localtime"))
        with suppress(OSError, ValueError):
            candidates.append(Path("/etc/timezone").read_text("ascii").strip())
        with suppress(OSError):
            candidates.append(_zone_of_windows())
    names = (candidate.rpartition("zoneinfo/")[2] for candidate in candidates)
    return next((name for name in names if name in zone_names()), None)


def _zone_of_windows() -> str:
    """Map the registry's name of the zone to IANA's. The result is empty on other systems."""
    if sys.platform == "win32":
        import winreg

        key = r"SYSTEM\CurrentControlSet\Control\TimeZoneInformation"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as settings:
            name = winreg.QueryValueEx(settings, "TimeZoneKeyName")[0].partition("\0")[0]
        rows = Path(__file__).with_name("windows_zones.txt").read_text("ascii").splitlines()
        return dict(row.split("\t") for row in rows if "\t" in row).get(name, "")
    return ""


def _given(options: Namespace) -> str:
    """Return the path or the URL that names the vault."""
    given: str | None = getattr(options, "vault", None) or os.environ.get("HEMORY_VAULT")
    if not given:
        raise InvalidInputError("name the vault with --vault PATH, or set HEMORY_VAULT")
    return given


def _url(options: Namespace) -> str | None:
    """Return the server's URL or libpq settings, or None if the vault is a file."""
    if _SERVER.match(_given(options)):
        return _given(options)
    if hasattr(options, "vault_name"):
        raise InvalidInputError("--vault-name goes with a postgresql:// URL")
    return None


def _name(options: Namespace) -> str:
    """Return the name of the vault on a server."""
    return getattr(options, "vault_name", os.environ.get("HEMORY_VAULT_NAME") or "default")


def _shown(options: Namespace) -> str:
    """Name the vault for a message. A URL is never shown, since it may have a password."""
    return quoted(_name(options)) if _url(options) else str(read_path(_given(options)))


def _exists(options: Namespace) -> bool:
    """Whether there is something to open. An empty file, as `mktemp` makes, is no vault yet."""
    if url := _url(options):
        from hemory.postgres import list_vaults

        return _name(options) in list_vaults(url)
    path = read_path(_given(options))
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def _opened(
    options: Namespace, timezone: str | None = None, *, read_only: bool = False
) -> "SQLiteVault | PostgresVault":
    with working("Opening the vault, and migrating it if it is older"):
        if url := _url(options):
            from hemory.postgres import PostgresVault

            return PostgresVault(url, _name(options), timezone, read_only)
        return SQLiteVault(read_path(_given(options)), timezone, read_only)
