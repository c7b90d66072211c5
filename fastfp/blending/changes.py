"""Noticing that a member's new predictions are not what they were at the fit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..common import validation
from . import naming
from .inference import warn_unless_sum_is_one
from .member import MemberColumns, Seen
from .tables import Cells

_ENOUGH_ROWS = 20  # With fewer, whole numbers or small ones may be chance.
_OTHER_SCALE = 30.0
# Words that say "a prediction" and not of what.
_GENERIC = re.compile(
    r"|p|y|x|v|yhat|hat|pred\w*|prob\w*|score|value|target|label|output|response|mean|class"
    r"|oof|train|val|valid|test|sub|submission|column|\d+"
)


def _words(text: str) -> set[str]:
    """Split at marks, before numbers, and at capitals as in probYes."""
    return set(map(naming.folded, re.split(r"[\W_]+|(?<=\D)(?=\d)|(?<=[a-z])(?=[A-Z])", text)))


class Fitted(NamedTuple):
    """What is known of a member at the fit. An older blend file has no record of its columns."""

    seen: Seen | None
    classes: Sequence[str]
    target: str | None


def _check_name(member: MemberColumns, name: str, before: str, fit: Fitted, where: str) -> None:
    """Refuse, or warn of, a column's new name if it suggests other predictions."""
    classes, confirm = fit.classes, "if it holds the same, confirm that with --members"
    if member.output == "complement":
        validation.warn(
            f"{where} is read as the probability of {classes[0]!r}, as at the fit; {confirm}"
        )
    elif member.output in ("probability", "logit") and naming.named_class(name, classes) == 0:
        # A number in a name may be a class, or else a seed or a fold.
        doubt = f"{where} seems to be for the class {classes[0]!r}, but was {before!r} at the fit"
        unnamed = name == "0"  # As pandas writes a column without a name.
        if naming.named_class(before, classes) == 1 and not unnamed:
            raise ValueError(f"{doubt}; {confirm}")
        if before and (not unnamed or naming.is_numeric(before)):
            validation.warn(f"{doubt}; {confirm}")
    elif before:
        # Anywhere but at its end, as in no_prob, a name may have a class's word by chance.
        other = len(classes) == 2 and _words(classes[0]) & (_words(name) - _words(before))
        known = _words(" ".join([before, member.name, fit.target or "", *classes]))
        if other or not all(map(_GENERIC.fullmatch, _words(name) - known)):
            validation.warn(f"{where} was {before!r} at the fit; {confirm}")


def _check_values(member: MemberColumns, top: Cells, fit: Fitted, where: str) -> None:
    seen, classes = fit.seen, fit.classes
    now, enough = member.seen_in(top), len(top) >= _ENOUGH_ROWS
    if now.size is None:
        return
    if member.output == "vote" and (values := top.numbers(member.columns[0])).min() >= 0:
        signed = set(map(naming.label_key, classes)) == {-1, 1}
        if values.min() < 1 and (enough or not signed or (seen is not None and seen.whole)):
            raise ValueError(
                f"{where} held votes from -1 to 1 at the fit, but now holds probabilities or 0/1 "
                "labels; predict as for the fit, or pass 2p - 1"
            )
    if seen is None or seen.size is None or not enough:
        return
    if classes and member.output != "logit" and now.whole != seen.whole:
        kinds = "probabilities", "hard labels"
        validation.warn(
            f"{where} held {kinds[bool(seen.whole)]} at the fit, but now holds "
            f"{kinds[bool(now.whole)]}"
        )
    small, large = sorted([seen.size, now.size])
    if not classes and 0 < _OTHER_SCALE * small < large:
        validation.warn(
            f"{where} held values of about {seen.size:g} at the fit, but now of about "
            f"{now.size:g}; is it on another scale?"
        )


def rechecked(
    member: MemberColumns, top: Cells, fit: Fitted, *, own_table: bool, confirmed: bool = False
) -> MemberColumns:
    """Return how to read a kept member's new predictions, and warn or refuse if they have changed.

    In the member's `own_table`, a column's name tells what it holds, unless the user has
    `confirmed` it.
    """
    member.warn_unless_logits(top)
    if len(member.columns) > 1:
        if member.output != "logit":
            member = member._replace(output="probability")
            member.read(top, fit.classes)  # A faulty cell is named first.
            warn_unless_sum_is_one(member, top)
        return member
    table, name = top.header, top.header.names[member.columns[0]]
    where = f"{table.origin}, column {name!r}," if table.named else table.origin
    before = fit.seen.columns[-1] if fit.seen is not None and fit.seen.columns else ""
    if own_table and table.named and naming.folded(name) != naming.folded(before):
        single = len(fit.classes) == 2 and member.output in ("probability", "complement")
        named = naming.named_class(name, fit.classes) if single else None
        if named is not None and not naming.is_numeric(fit.classes[named]):
            member = member._replace(output="probability" if named else "complement")
        elif not confirmed:
            _check_name(member, name, before, fit, where)
    _check_values(member, top, fit, where)
    return member
