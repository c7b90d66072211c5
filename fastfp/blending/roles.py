"""From the top of each table to the role of each column, for ``fastfp fit`` and `Blend.fit`."""

from collections.abc import Sequence
from typing import NamedTuple

from ..common import resources
from .columns import KEY, NOT_SELECTED, TARGET, Choice, Hints, choose_columns, is_named_member
from .inference import Candidate, describe_members, split_into_members, warn_of_doubtful_member
from .member import MemberColumns, Seen
from .tables import Cells
from .task import Task
from .totals import warn_of_inner_totals


class Place(NamedTuple):
    """A column, and its table's place among those that are read."""

    table: int
    column: int


class Offer(NamedTuple):
    """A table of predictions: its name as a member, its top, its place, and its columns' roles."""

    name: str
    top: Cells
    table: int
    choice: Choice
    hints: Hints

    @property
    def copies(self) -> list[Place]:
        """The columns that were left out for having the target's name."""
        return [Place(self.table, i) for i, why in self.choice.left_out.items() if why == TARGET]


class Roles(NamedTuple):
    """What the tables' columns hold.

    Attributes
    ----------
    copies
        Columns that have the target's name, and are checked against it.
    seen
        What each member's first rows are like.
    left_out
        For the report, each unused column of the predictions' tables, and the reason.
    by_column
        Whether a member's file holds other predictions, so that only a name finds its column.
    vouched
        The members that the user named, which are not suspected of being keys.
    """

    task: Task
    members: list[MemberColumns]
    target: Place
    weight: Place | None = None
    copies: Sequence[Place] = ()
    target_name: str | None = None
    key: tuple[str, ...] = ()
    seen: tuple[Seen, ...] = ()
    left_out: Sequence[dict[str, str | None]] = ()
    by_column: bool = False
    vouched: frozenset[str] = frozenset()


def offer(name: str, top: Cells, table: int, hints: Hints, target: Place) -> Offer:
    """Choose a table's columns of predictions. The target itself is never one."""
    choice = choose_columns(top, hints)
    if table == target.table:
        choice = choice.without({target.column: TARGET})
        if not choice.columns:
            raise ValueError(f"{top.header.origin} holds the target, but no predictions")
    if choice.left_out.get(0) not in (None, KEY, TARGET):  # The first column may label the rows.
        warn_of_inner_totals(top.words(0, len(top)) or (), top.header.origin)
    return Offer(name, top, table, choice, hints)


def _left_out(own: Offer, used: set[Place], lone: bool) -> list[dict[str, str | None]]:
    spare = {i: "not a class" for i in own.choice.columns if (own.table, i) not in used}
    return [
        {"member": None if lone else own.name, "column": own.top.header.names[i], "reason": reason}
        for i, reason in sorted((own.choice.left_out | spare).items())
        if reason not in (KEY, TARGET)
    ]


def assign_roles(
    offers: Sequence[Offer],
    target: Place,
    classes: tuple[str, ...] | None,
    described_as: str,
    *,
    task: str | None,
    positive: str | None = None,
    lone: bool,
    logits: bool,
) -> Roles:
    """Decide the task and the members. A `lone` table holds them all, and otherwise each has one.

    `classes` are the target's distinct values, and messages call the target `described_as`.
    """
    candidates = [Candidate(o.name, o.top, o.table, o.choice.columns) for o in offers]
    if lone:
        candidates = split_into_members(candidates[0], classes, logits)
    resources.require_room_for_gram(len(offers[0].top), len(candidates))
    found, members = describe_members(
        candidates,
        classes,
        described_as,
        task=task,
        positive=positive,
        own_tables=not lone,
        logits=logits,
    )
    tops, hints = {o.table: o.top for o in offers}, offers[0].hints
    vouched = frozenset(
        m.name for m in members if is_named_member(tops[m.table].header.names[m.columns[0]], hints)
    )
    seen = tuple(member.seen_in(tops[member.table]) for member in members)
    for member, own in zip(members, seen, strict=True):
        if member.name not in vouched:
            warn_of_doubtful_member(member, tops[member.table], own)
    used = {Place(member.table, i) for member in members for i in member.columns}
    return Roles(
        found,
        members,
        target,
        copies=[place for own in offers for place in own.copies if place != target],
        target_name=hints.target,
        seen=seen,
        left_out=[entry for own in offers for entry in _left_out(own, used, lone)],
        by_column=not lone and any(NOT_SELECTED in o.choice.left_out.values() for o in offers),
        vouched=vouched,
    )
