"""The one decision: what to do with a transcript, given how it relates to a stored one."""

from enum import Enum

from attrs import frozen

from hemory._reconciling.comparison import Link, Relation


class Verdict(Enum):
    ADD = "store it whole, as a new transcript"
    APPEND = "store what is new. Gaps and edits stay"
    REPLACE = "take its version. Gaps stay"
    KEEP = "store nothing, since nothing is new"
    CONFLICT = "store nothing, and ask"


@frozen
class Intent:
    """What the caller has asked for."""

    replace: bool = False
    as_new: bool = False
    is_sync: bool = False  # a sync runs by itself, so it brings back nothing that was deleted


def verdict(
    relation: Relation, link: Link, intent: Intent, *, is_gone: bool, has_deleted: bool
) -> Verdict:
    """`is_gone`: only gaps are left of the stored one. `has_deleted`: deleting it left some."""
    replace = intent.replace
    if intent.as_new:
        return Verdict.ADD
    match relation:
        case Relation.SAME if has_deleted and not intent.is_sync:
            return Verdict.REPLACE if replace else Verdict.APPEND
        case Relation.SAME | Relation.EARLIER:
            # A stray copy must not replace the original just because a whole folder is replaced.
            return Verdict.REPLACE if replace and link.is_name else Verdict.KEEP
        case Relation.GROWN:
            return Verdict.REPLACE if replace else Verdict.APPEND
        case Relation.EDITED | Relation.UNSURE:
            return Verdict.REPLACE if replace else Verdict.CONFLICT
        case Relation.OTHER if is_gone or not link.is_name:
            return Verdict.ADD
        case Relation.OTHER if replace:
            return Verdict.REPLACE
        case Relation.OTHER:
            return Verdict.CONFLICT if link is Link.ID else Verdict.ADD
