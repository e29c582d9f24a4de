"""Opening the vault that a command names, and finding the timezone that a new vault gets.

The vault is `--vault`, or else `$HEMORY_VAULT`, or else `~/.hemory/vault.db`. It is a SQLite file,
or a PostgreSQL server, on which `--vault-name` picks one of several vaults. Only importing, syncing
and restoring create a vault, so other commands fail on a mistyped path. The PostgreSQL driver is
imported only for a server.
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
from hemory._storage.queries import hash_key, read_settings
from hemory._tools.formatters import localizer
from hemory._vault import Vault

if TYPE_CHECKING:
    from hemory.postgres import PostgresVault


# A URL, or libpq's settings such as `host=db dbname=hemory`. A URL of another kind counts too,
# since an error that quotes it as a file's name would show its password.
_SERVER = lazy_pattern(
    r"postgres(?:ql)?[:+]|\W*[\w:+]{2,}://"
    r"|(?:.*\s)?(?:host|hostaddr|port|dbname|user|password|service)\s*=",
    re.IGNORECASE | re.DOTALL,
)
_PASSWORD = lazy_pattern(r"(?i)://[^/@]*:[^/]*@|password\s*=")


def existing(options: Namespace, *, read_only: bool) -> "SQLiteVault | PostgresVault":
    """Open the vault, and refuse to create it."""
    if not _exists(options):
        advice = "`hemory import` or `hemory sync` creates one"
        if not _named(options):
            advice += ", and --vault PATH or HEMORY_VAULT names another"
        raise VaultError(f"{_shown(options)}: no such vault; {advice}")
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
    """Give a dry run's zone: the vault's if it exists, or else the machine's."""
    with suppress(InvalidInputError):
        if _exists(options):
            with existing(options, read_only=True) as vault, vault.read() as reader:
                return read_settings(reader).timezone
    return machine_zone()


def as_arguments(options: Namespace) -> list[str]:
    """Give the arguments with which a command finds this vault from any folder and environment."""
    if url := _url(options):
        if _PASSWORD.search(url):
            raise InvalidInputError(
                "the vault's password would be written into settings; keep it in ~/.pgpass instead"
            )
        return ["--vault", url, "--vault-name", _name(options)]
    if not _named(options):
        return []
    path = os.path.abspath(read_path(_given(options)))
    if not os.path.isdir(folder := os.path.dirname(path)):
        raise InvalidInputError(f"{folder}: no such folder, so no vault can be created in it")
    return ["--vault", path]


def sync_lock_file(options: Namespace) -> Path:
    """Give the file by which this machine's servers on the vault take turns at syncing."""
    if url := _url(options):
        return _created_own_folder() / f"{hash_key(url, _name(options)):x}-sync"
    return Path(f"{os.path.realpath(read_path(_given(options)))}-sync")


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
    # On macOS the link may lead into `zoneinfo.default/`.
    names = (re.sub(r".*zoneinfo[^/]*/", "", candidate) for candidate in candidates)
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
    return _named(options) or str(_own_folder() / "vault.db")


def _named(options: Namespace) -> str | None:
    """Return the path or the URL that the user gave, or None for the default vault."""
    if getattr(options, "vault", None) == "":  # as from `--vault "$UNSET"`
        raise InvalidInputError("--vault is empty; give it a path, or leave it out")
    return getattr(options, "vault", None) or os.environ.get("HEMORY_VAULT") or None


def _own_folder() -> Path:
    home = os.path.expanduser("~")
    if not os.path.isabs(home):
        raise InvalidInputError("there is no home folder; name the vault with --vault PATH")
    return Path(home, ".hemory")


def _created_own_folder() -> Path:
    (folder := _own_folder()).mkdir(0o700, parents=True, exist_ok=True)
    return folder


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
        if not (read_only or _named(options)):
            _created_own_folder()
        return SQLiteVault(read_path(_given(options)), timezone, read_only)
