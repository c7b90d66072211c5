"""Which of a table's columns hold predictions, and why each of the others does not.

``fastfp fit``, ``fastfp apply`` and `Blend.fit` all decide that here.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..common import validation
from ..common.spelling import MISSING, is_date
from ..common.text import listing
from . import naming
from .tables import Cells, Header

# What pandas, Polars, R and the packages for cross-validation and forecasting write beside
# predictions. The patterns are matched against folded names.
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0|\.\.\.1")
_FOLD = re.compile(r"(k|cv)?[_ ]?fold([_ ]?(id|idx|index|no|num|number))?")
_KEY = re.compile(
    r".*[_. ]ids?|\.?row[_. ]?(ids?|index|nr|no|num|number|names?)?"
    r"|ds|cutoff|date|time|datetime|timestamp"
)
_INTERVAL = re.compile(
    r".+-(lo|hi)-[\d.]+|(lo|hi)[ .]\d\d|lwr|upr|(yhat|\.pred|(mean|obs)_ci)_(lower|upper)"
)
_QUANTILE = re.compile(r"0\.\d+")
_NUMBER_LIKE = re.compile(r"\W*(\d|inf$)|#")
_CONTENT_ROWS = 100

KEY, TARGET = "the key", "the target"
NOT_SELECTED = "not selected by --members"


class Hints(NamedTuple):
    """What is known of the columns beforehand: names, and the patterns of ``--members``.

    `paired` says that the rows' pairing is settled. Until it is, a column that could be a key is
    not left out, so that the user has to say what it is.
    """

    target: str | None = None
    key: Sequence[str] = ()
    weight: str | None = None
    folds: str | None = None
    ignore: Sequence[str] = ()
    members: Sequence[str] = ()
    classes: Sequence[str] = ()
    paired: bool = True


class Choice(NamedTuple):
    """The columns that hold predictions, and the reason for leaving out each of the others."""

    columns: list[int]
    left_out: dict[int, str]

    def without(self, reasons: dict[int, str]) -> "Choice":
        """Leave out more columns."""
        return Choice([i for i in self.columns if i not in reasons], self.left_out | reasons)


def is_index(table: Header, column: int) -> bool:
    """Return whether a column is a saved index, or has no name."""
    name = naming.folded(table.names[column])
    return column in table.index_columns or bool(_INDEX.fullmatch(name))


def matching(table: Header, pattern: str, classes: Sequence[str]) -> list[int]:
    """Return the column with this name, that member's column for each class, or the matches."""
    if found := naming.member_columns([pattern], table.names, classes):
        return found[pattern]
    pattern = naming.folded(pattern)
    return [i for i, name in enumerate(table.names) if fnmatchcase(naming.folded(name), pattern)]


def is_named_member(name: str, hints: Hints) -> bool:
    """Return whether ``--members`` gives this very name, which overrules every guess."""
    return naming.folded(name) in map(naming.folded, hints.members)


def _bookkeeping(table: Header, column: int) -> str | None:
    name = naming.folded(table.names[column])
    if is_index(table, column):
        return "a row index" if name or not column else "no name"
    return "an id" if name == "id" else "fold labels" if _FOLD.fullmatch(name) else None


def choose_by_name(table: Header, hints: Hints) -> Choice:
    """Leave out what the user named, bookkeeping, and the target.

    If the target's name is on the only column that is left, the table is laid out like a
    submission, and that column holds the predictions.
    """
    choice = Choice(list(range(len(table.names))), {})
    if not table.named and len(table.names) == 1:
        return choice
    given = [(name, "named by --ignore") for name in hints.ignore]
    given += [(name, "fold labels") for name in [hints.folds] if name is not None]
    given += [(name, "sample weights") for name in [hints.weight] if name is not None]
    taken = {naming.folded(name): why for name, why in given + [(k, KEY) for k in hints.key]}
    spared = set(map(naming.folded, [*hints.classes, *hints.members]))
    reasons = {}
    for i, name in enumerate(map(naming.folded, table.names)):
        if reason := taken.get(name) or (name not in spared and _bookkeeping(table, i)):
            reasons[i] = reason
    choice = choice.without(reasons)
    if not choice.columns:
        raise ValueError(f"{table.origin} has no predictions, only {listing(table.names)}")
    truth = table.find(hints.target) if table.named else None
    beside_others = truth in choice.columns and len(choice.columns) > 1
    if truth is not None and beside_others and not is_named_member(table.names[truth], hints):
        choice = choice.without({truth: TARGET})
    selected = {i for pattern in hints.members for i in matching(table, pattern, hints.classes)}
    if hints.members and (selected or table.named):
        choice = choice.without({i: NOT_SELECTED for i in choice.columns if i not in selected})
        if not choice.columns:
            raise ValueError(
                f"--members selects no predictions in {table.origin}, "
                f"which has {listing(table.names)}"
            )
    return choice


def _beside_predictions(name: str, names: set[str]) -> str | None:
    """Recognise by its name a column of numbers that packages write beside a prediction."""
    if _INTERVAL.fullmatch(name) or ("mean" in names and _QUANTILE.fullmatch(name)):
        return "a bound of an interval"
    if name == "prediction_score" and "prediction_label" in names:
        return "the confidence in a label"
    return "sample weights that --weight does not name" if name == "sample_weight" else None


def is_named_like_a_key(name: str) -> bool:
    """Return whether a name is one that keys, counters or dates have."""
    return bool(_KEY.fullmatch(naming.folded(name)))


def _like_a_key(top: Cells, column: int, known: set[str], target: str | None) -> str | None:
    """Recognise dates, words that are not classes, and whole numbers under a key's name."""
    filled = set(map(naming.folded, top.words(column, _CONTENT_ROWS) or ())) - MISSING
    if filled and not filled & known:
        if all(map(is_date, filled)):
            return "dates or times"
        if not any(map(_NUMBER_LIKE.match, filled)):
            return "no numbers and no classes"
    name = naming.folded(top.header.names[column])
    # svm_class_id predicts the target class_id, and so does pred_id.
    predicts = re.match(r"pred(icted)?[_. ]", name) or (
        target and is_named_like_a_key(target) and name.endswith(f"_{naming.folded(target)}")
    )
    if is_named_like_a_key(name) and not predicts:
        values = top.numbers_or_none(column)
        if values is None or not (values % 1).any():
            return "named like a key"
    return None


def choose_columns(top: Cells, hints: Hints) -> Choice:
    """Choose by name, and then by what the first rows hold. Each guess draws a warning."""
    table, choice = top.header, choose_by_name(top.header, hints)
    names = set(map(naming.folded, table.names))
    known = set(map(naming.folded, hints.classes)) | {"true", "false"}
    spared = known | set(map(naming.folded, hints.members))
    guessed = {}
    truth = [i for i, reason in choice.left_out.items() if reason == TARGET]
    # Unnamed columns of one numeric type offer nothing to guess from.
    telling = table.named or top.matrix(range(len(table.names))) is None
    if not telling or len(choice.columns) + len(truth) <= 1:
        return choice
    for i in choice.columns:
        if (name := naming.folded(table.names[i])) not in spared:
            reason = _beside_predictions(name, names)
            if not reason and hints.paired:
                reason = _like_a_key(top, i, known, hints.target)
            if reason:
                guessed[i] = reason
    if len(guessed) == len(choice.columns):
        if not truth:  # The pass over the rows will name a cell.
            return choice
        # Beside nothing but remarks and dates, the target's name is on the predictions.
        choice = Choice(truth, {i: why for i, why in choice.left_out.items() if why != TARGET})
    if guessed:
        which = ", ".join(
            f"{listing(table.names[i] for i in guessed if guessed[i] == reason)} ({reason})"
            for reason in dict.fromkeys(guessed.values())
        )
        validation.warn(
            f"{table.origin}: left out {which}; say what each is with --id, --ignore or --members"
        )
    return choice.without(guessed)


def columns_by_class(table: Header, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Return the one column of a member's own table, or its column for each class."""
    if len(columns) == 1:
        return columns
    names = [table.names[i] for i in columns]
    order = naming.class_columns(names, classes) if classes else None
    if order is not None and (table.named or len(order) == len(columns)):
        if spare := [name for i, name in enumerate(names) if i not in order]:
            validation.warn(f"{table.origin}: left out {listing(spare)}, which is no class")
        return [columns[i] for i in order]
    wanted = "one column of predictions"
    if classes:
        wanted += f", or one for each class ({listing(classes)})"
        known = naming.class_indices(map(naming.folded, names), list(map(naming.folded, classes)))
        if max(known) >= 0 and (absent := [c for i, c in enumerate(classes) if i not in known]):
            raise ValueError(f"{table.origin} has no column for the class {listing(absent)}")
    raise ValueError(
        f"{table.origin} has the columns {listing(names)}, but a member's file needs "
        f"{wanted}; select it with --members, or name the others with --id or --ignore"
    )
