"""`hemory mcp`."""

import os
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from hemory._archive.restore import restore_vault
from hemory._backends.memory.vault import MemoryVault
from hemory._cli import vaults
from hemory._toolkit.toolkit import Toolkit
from hemory._transcripts.restricting import restrict
from hemory._values.errors import InvalidInputError
from hemory._vault import Vault


def run(options: Namespace) -> int:
    from hemory.integrations.mcp import serve_stdio

    if options.project and os.path.isdir(options.project):  # a restriction takes no bare name
        options.project = os.path.abspath(options.project)
    share = {"tags": options.tags, "without_tags": options.without_tag, "project": options.project}
    is_restricted = any(each is not None for each in share.values())
    options.read_only |= is_restricted
    with _vault_to_serve(options) as vault:
        # The SDK reads its input in a thread, which KeyboardInterrupt would have to wait for.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        is_a_set = options.tools in ("all", "questions", "specified")
        tools = options.tools if is_a_set else options.tools.split(",")
        toolkit = Toolkit(
            restrict(vault, **share) if is_restricted else vault,
            tools=tools,
            read_only=options.read_only,
        )
        serve_stdio(toolkit)
    return 0


@contextmanager
def _vault_to_serve(options: Namespace) -> Iterator[Vault]:
    if not (options.sample or options.export):
        with vaults.existing(options, read_only=options.read_only) as stored:
            yield stored
    elif hasattr(options, "vault"):
        raise InvalidInputError("--sample and --from serve a vault in memory, so leave --vault out")
    elif options.sample:
        from hemory.testing import sample_vault

        yield sample_vault()
    else:
        restore_vault(restored := MemoryVault(), options.export)
        yield restored
