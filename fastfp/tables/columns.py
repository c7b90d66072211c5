"""A column is a member unless it cannot be one."""

import re
from collections.abc import Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from itertools import chain

from ..common.spelling import MISSING, is_amount, is_date, is_fraction, plain_id
from ..common.text import listing
from . import names
from .labels import class_indices
from .names import folded, words_of
from .table import Request, Table, are_whole

# What pandas, Polars, R and the packages for cross-validation and forecasting write beside
# predictions. The first two are matched against folded names, and the others against their words.
_NAMELESS = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")
_INTERVAL = re.compile(
    r".+-(lo|hi)-[\d.]+|(lo|hi)[ .]\d\d|lwr|upr|(yhat|\.pred|(mean|obs)_ci)_(lower|upper)"
    r"|.+[-_]ql(?!0\.50*$)0\.\d+"
)
_INDEX = re.compile(r"index|level \d|row( ?(index|nr|no|num|number|names?))?")
_FOLD = re.compile(r"(.*\D )?(k|cv)?fold( ?(id|idx|index|no|num|number))?")
_ID = re.compile(r"(.* |row)?(ids?|index|idx)|ds|cutoff|date|time|datetime|timestamp|year|month")
_CONTENT_ROWS = 100


class Why(StrEnum):
    """Why a column is no member, in the words of the report."""

    KEY = "the key"
    TARGET = "the target"
    IGNORED = "ignored"
    UNSELECTED = "not selected"
    WEIGHTS = "sample weights"
    UNUSED_WEIGHTS = "sample weights that were not asked for"
    FOLDS = "fold labels"
    GROUPS = "the groups"
    INDEX = "a row index"
    ID = "an id or a counter"
    DATES = "dates or times"
    TEXT = "no numbers and no classes"
    EMPTY = "empty"
    BOUND = "a bound of an interval"
    CONFIDENCE = "the confidence in a label"
    WHOLE = "whole numbers that a constant beats, as a key's"
    WILD = "errors vastly above the other members'"
    NO_CLASS = "not a class"


IDENTIFYING = (Why.ID, Why.DATES, Why.TEXT, Why.INDEX, Why.GROUPS)  # These say whose row it is.


def is_nameless(name: str) -> bool:
    """Return whether a name is empty, or is what a library makes of an empty one."""
    return bool(_NAMELESS.fullmatch(folded(name)))


def holds_fractions(table: Table, column: int) -> bool:
    """Return whether the first rows show numbers that are not whole, as no key or counter is."""
    if (words := table.top.words(column, _CONTENT_ROWS)) is not None:
        return any(is_fraction(plain_id(word)) for word in words)
    values = table.top.numbers_or_none(column)
    return values is not None and not are_whole(values)


def _by_content(table: Table, column: int, classes: Sequence[str]) -> Why | None:
    """Judge a column by most of its first filled cells."""
    if column in table.opaque_columns:
        return Why.DATES
    blocks = table.scan([column]) if table.names[column] else ()
    more = (cells.words(column) for cells in blocks)  # Read only while the column is empty.
    for words in chain([table.top.words(column, _CONTENT_ROWS)], more):
        if words is None:
            return None
        if filled := [word for word in map(folded, words) if word not in MISSING]:
            # Unless there are two classes, True and False describe the rows.
            flags = len(classes) != 2 and table.named and len(table.names) > 1
            known = {*map(folded, classes), *(() if flags else ("true", "false"))}
            predicting = [w for w in filled if w in known or (is_amount(w) and not is_date(w))]
            if 2 * len(predicting) >= len(filled):
                return None
            return Why.DATES if all(map(is_date, filled)) else Why.TEXT
    return Why.EMPTY


def _by_name(table: Table, column: int, target: str | None, others: set[str]) -> Why | None:
    """Recognise bookkeeping. `others` are the table's folded names."""
    name, words = folded(table.names[column]), " ".join(words_of(table.names[column]))
    if name.startswith("__index_level_") or all(map(is_nameless, table.names[: column + 1])):
        return Why.INDEX
    if column in table.index_columns:
        return Why.ID if name else Why.INDEX
    if _INTERVAL.fullmatch(name) or ("mean" in others and re.fullmatch(r"0\.\d+", name)):
        return Why.BOUND
    if name == "prediction_score" and "prediction_label" in others:
        return Why.CONFIDENCE
    if name == "sample_weight":
        return Why.UNUSED_WEIGHTS
    # svm_class_id predicts the target class_id, and so does pred_id.
    predicts = words.startswith("pred") or (target and name.endswith(f"_{folded(target)}"))
    for pattern, why in (_INDEX, Why.INDEX), (_FOLD, Why.FOLDS), (_ID, Why.ID):
        if pattern.fullmatch(words) and not predicts:
            return None if holds_fractions(table, column) else why
    return None


def matching(table: Table, patterns: Sequence[str], classes: Sequence[str]) -> dict[str, list[int]]:
    """Return each pattern's column, that member's column for each class, or else its matches."""
    found = names.member_columns(patterns, table.names, classes) if patterns else {}
    for p in (p for p in patterns if p not in found):
        found[p] = [i for i, name in enumerate(table.names) if fnmatchcase(folded(name), folded(p))]
    return found


def leave_out(table: Table, request: Request, classes: Sequence[str]) -> dict[int, Why]:
    """Return the columns that are no members. `request.id` is the key, given or found.

    A column with the target's name is a copy of the target, unless no other is left. Then the
    table is laid out like a submission, and that column holds the predictions.
    """
    given = [(request.folds, Why.FOLDS), (request.weight, Why.WEIGHTS)]
    given += [(name, Why.GROUPS) for name in request.by]
    given += [(name, Why.IGNORED) for name in request.ignore] + [(k, Why.KEY) for k in request.id]
    told = {folded(name): why for name, why in given if name is not None}
    chosen, others = set(map(folded, request.members)), set(map(folded, table.names))
    spared = chosen | set(map(folded, classes))
    own = [i for i in range(len(table.names)) if i not in table.index_columns]
    truth, left_out = table.find(request.target) if table.named else None, {}
    # Unnamed numbers offer nothing to go by.
    plain = not table.named and (len(own) == 1 or table.top.matrix(own) is not None)
    for i, name in enumerate(map(folded, table.names)):
        why = told.get(name) if table.named or len(own) > 1 or i not in own else None
        if why is None and i != truth and name not in spared and not (plain and i in own):
            why = _by_name(table, i, request.target, others)
            if why in (None, Why.ID, Why.INDEX) and (found := _by_content(table, i, classes)):
                why = why if why and found is Why.TEXT else found
        if why is not None:
            left_out[i] = why
    matches = matching(table, request.members, classes).values()
    selected, bounds = set(chain(*matches)), {i for i, why in left_out.items() if why is Why.BOUND}
    # Bounds are members for a quantile, and for a pattern of bounds alone.
    wanted = bounds if request.bounds else set()
    for i in wanted.union(*(found for found in matches if bounds >= set(found))):
        del left_out[i]
    beside_others = truth not in left_out and len(left_out) + 1 < len(table.names)
    if truth is not None and beside_others and folded(table.names[truth]) not in chosen:
        left_out[truth] = Why.TARGET
    if request.members and (selected or table.named):
        left_out = {i: Why.UNSELECTED for i in own if i not in selected} | left_out
    return left_out


def remaining(table: Table, left_out: dict[int, Why]) -> list[int]:
    """Return the columns that hold predictions, of which there must be some."""
    if columns := [i for i in range(len(table.names)) if i not in left_out]:
        return columns
    reasons = ", ".join(f"{table.names[i]!r} ({left_out[i]})" for i in sorted(left_out)[:8])
    raise ValueError(f"{table.origin} has no predictions, only {reasons}; see members=")


def by_class(table: Table, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Return the one column of a member's own table, or its column for each class."""
    if len(columns) == 1:
        return columns
    found = [table.names[i] for i in columns]
    order = names.class_columns(found, classes) if classes else None
    if order is not None and (table.named or len(order) == len(columns)):
        return [columns[i] for i in order]
    known = class_indices(map(folded, found), list(map(folded, classes)))
    if table.named and max(known) >= 0:
        absent = [name for i, name in enumerate(classes) if i not in known]
        raise ValueError(f"{table.origin} has no column for the class {listing(absent or found)}")
    each = f", or a column for each of {listing(classes)}" if classes else ""
    raise ValueError(
        f"{table.origin} has the columns {listing(found)}, but a member needs one column{each}; "
        "select it with members=, or name the others with id= or ignore="
    )
