"""Finding a blend's members in new tables. No rule here looks at which rows come together."""

from collections.abc import Sequence
from typing import NamedTuple

from ..common.text import listing
from ..common.validation import naming
from . import names
from .columns import Why, by_class, leave_out, remaining
from .labels import is_numeric
from .names import folded, telling_words
from .table import Member, Request, Table


class Wanted(NamedTuple):
    """A kept member as it was at the fit. An older blend file has no `columns` or `size`."""

    name: str
    output: str
    position: int
    columns: Sequence[str] = ()
    size: float | None = None


def in_one_table(
    wanted: Sequence[Wanted], table: Table, classes: Sequence[str], n_offered: int
) -> list[Member] | None:
    """Return the members in a table of them all; None if it has none of them."""
    with naming(table.origin):
        found = names.member_columns(
            [each.name for each in wanted], table.names, classes, renamed=True
        )
    if not table.named and found and len(table.names) != n_offered:
        raise ValueError(
            f"{table.origin} has {len(table.names)} unnamed columns, but the blend was fitted to "
            f"{n_offered}; without names, all of them are needed"
        )
    # Unnamed columns were numbered with the target among them, if it was in the same table.
    numbered = all(each.name.isdigit() and not each.columns for each in wanted)
    if not table.named and numbered and len(table.names) == n_offered > 1:
        found = {each.name: [each.position] for each in wanted}
    if found and (missing := [each.name for each in wanted if each.name not in found]):
        raise ValueError(f"the columns of {table.origin} lack the member {listing(missing)}")
    return [_member(each, table, found[each.name], classes) for each in wanted] if found else None


def _member(wanted: Wanted, table: Table, columns: list[int], classes: Sequence[str]) -> Member:
    if len(columns) == 1 and len(classes) > 2 and wanted.output != "label":
        raise ValueError(
            f"{table.origin}: the member {wanted.name!r} needs a column for each class "
            f"({listing(classes)})"
        )
    output = (
        wanted.output if len(columns) == 1 or wanted.output in ("logit", "score") else "probability"
    )
    return Member(wanted.name, table, columns, output)


def in_own_table(
    wanted: Wanted, table: Table, classes: Sequence[str], request: Request, by_column: bool
) -> Member:
    """Return a member in a table of its own. `by_column`: at the fit, it held other predictions."""
    before = wanted.columns if table.named and not request.members else ()
    if by_column and (table.has(before) or len(before) == 1):
        request = request._replace(members=[table.names[table.require(name)] for name in before])
    left_out = leave_out(table, request, classes)
    columns = remaining(table, left_out)
    if len(before) == 1 and (table.find(before[0]), Why.TARGET) in left_out.items():
        raise ValueError(
            f"{table.origin}: at the fit {before[0]!r} held the predictions, but now it may be the "
            f"target, beside {listing(table.names[i] for i in columns)}; select the predictions "
            "with members="
        )
    member = _member(wanted, table, by_class(table, columns, classes), classes)
    if len(member.columns) > 1 or not table.named:
        return member
    output = _renamed(member.places[0].name, wanted, classes, request.target)
    if output is None and not request.members:
        raise ValueError(
            f"{member.places[0]} was {listing(wanted.columns[-1:]) or 'unnamed'} at the fit, and "
            "may be for another class or target. If it holds the same, give it its old name, or "
            "select it with members="
        )
    return member._replace(output=output or member.output)


def _renamed(name: str, wanted: Wanted, classes: Sequence[str], target: str | None) -> str | None:
    """Return what one column holds under its new name; None if that says something else."""
    before = wanted.columns[-1] if wanted.columns else ""
    # pandas calls an unnamed column 0.
    if folded(name) == folded(before) or (name == "0" and not is_numeric(before)):
        return wanted.output
    if len(classes) == 2 and wanted.output != "label":
        now, then = (names.named_class(each, classes) for each in (name, before))
        spelled = now is not None and not is_numeric(classes[now])
        if spelled and wanted.output in ("probability", "complement"):
            return "probability" if now else "complement"
        flipped = before and now not in (None, then) and 0 in (now, then)
        if flipped or wanted.output == "complement":
            return None
    known = telling_words(" ".join([before, wanted.name, target or "", *classes[1:]]))
    new = {word for word in telling_words(name) - known if not word.isdigit()}
    return None if new and before and (target or telling_words(before)) else wanted.output
