"""What the predictions hold. The task has one reading that all the rows allow, or is asked for."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..common.spelling import MISSING, is_number
from ..common.text import listing
from ..weighting.outputs import PROBABILITY_SLACK
from . import names
from .columns import by_class
from .counters import is_whole_column
from .labels import class_indices, is_numeric, is_whole, label_key, sorted_classes
from .layout import Layout
from .table import Cells, Member, Place, Read, Request, are_whole

_FEW_CLASSES = 20
# Shares of the way from always naming the commonest class to always naming the right one.
_SOME_SKILL, _GREAT_SKILL = 0.2, 0.85
_UNORDERED = 0.85  # Of the size of a random miss. A count's misses are nearer the truth.


def _sums_to_one(member: Member) -> bool:
    columns = [member.table.top.numbers_or_none(i) for i in member.columns]
    if any(column is None for column in columns):  # The pass over the rows will name the cell.
        return False
    return bool(np.median(np.abs(np.sum(np.array(columns), axis=0) - 1)) < 0.02)


def _could_be_logits(member: Member) -> bool:
    if len(member.columns) > 2:
        return True
    a, b = map(member.table.top.numbers_or_none, member.columns)
    return a is not None and b is not None and (a - a.mean()) @ (b - b.mean()) <= 0


def _split(whole: Member, classes: Sequence[str], logits: bool) -> list[Member]:
    """Split one table into members: one for each column, or each prefix as in rf_cat and rf_dog.

    Columns that are named after the classes alone make a member with the name of the `whole`.
    """
    table, found = whole.table, [place.name for place in whole.places]
    for name in found if len(set(found)) < len(found) else ():
        table.find(name)  # Refuses a repeated name.
    numbered = all(map(str.isdigit, found)) and len(found) > len(classes)
    possible = 1 < len(classes) <= len(found) and not numbered
    readings = (
        [
            Member(name or whole.name, table, [whole.columns[i] for i in own])
            for name, own in groups.items()
        ]
        for groups in (names.class_groups(found, classes) if possible else ())
    )
    # Without this evidence, rf_0 and rf_1 may as well be two seeds.
    shows = _could_be_logits if logits else _sums_to_one
    grouped = next((members for members in readings if any(map(shows, members))), [])
    taken = {i for member in grouped for i in member.columns}
    single = [Member(table.names[i], table, [i]) for i in whole.columns if i not in taken]
    return sorted(grouped + single, key=lambda member: min(member.columns))


def _with_unseen_classes(members: Sequence[Member], classes: tuple[str, ...]) -> tuple[str, ...]:
    """Add the classes that the members have columns for, though no row has them as its label."""
    widest = max(members, key=lambda member: len(member.columns))
    found = [place.name for place in widest.places]
    if len(found) <= len(classes) or not _sums_to_one(widest):
        return classes
    if (order := names.class_columns(found, classes)) is None:
        return classes
    prefix = names.class_prefix([found[i] for i in order], classes)
    unseen = [name.removeprefix(prefix) for i, name in enumerate(found) if i not in order]
    # H2O's predict,p0,p1 has no class "redict".
    numeric = all(map(is_numeric, classes))
    return sorted_classes([*classes, *(name for name in unseen if is_numeric(name) or not numeric)])


def _holds_words(member: Member) -> bool:
    """Return whether a member's one column starts with text or truth values, and not numbers."""
    words, typed = member.table.top.words(member.columns[0], 9) or [], member.table.typed
    text = [w for w in words if w.lower() not in MISSING and (typed or not is_number(w))]
    return 2 * len(text) > len(words)


def _only_classes(cells: Cells, column: int, classes: Sequence[str]) -> bool:
    distinct = cells.labels(column)[0]
    return len(distinct) <= 2 * len(classes) and min(class_indices(distinct, classes)) >= 0


def _could_be_labels(cells: Cells, column: int, classes: Sequence[str]) -> bool:
    values = cells.numbers_or_none(column)
    return values is not None and (are_whole(values) or _only_classes(cells, column, classes))


def _are_labels(
    members: list[Member], target: Place, counts: Mapping[str, int], read: Read
) -> bool:
    """Tell labels from counts, where the target and all members hold a few numbers; or ask.

    Labels are often exactly right, and their misses are no nearer the truth than chance puts them.
    """
    classes, rows = list(counts), sum(counts.values())
    if not all(_could_be_labels(m.table.top, m.columns[0], classes) for m in members):
        return False
    values = np.array([float(label_key(name)) for name in classes])
    shares = np.array(list(counts.values())) / rows
    random_miss = np.abs(values - values[:, None]) @ shares / (1 - shares)
    hits, missed_by, by_chance, all_classes = 0, 0.0, 0.0, True
    for block in read([target, *(member.places[0] for member in members)], len(members)):
        codes = block[target.table].codes(target.column, classes)
        for cells, column in ((block[m.table], m.columns[0]) for m in members):
            if not _could_be_labels(cells, column, classes):
                return False
            misses = np.abs(cells.numbers(column) - values[codes])
            hits, missed_by = hits + int(np.sum(misses == 0)), missed_by + misses.sum()
            by_chance += random_miss[codes[misses > 0]].sum()
            all_classes = all_classes and _only_classes(cells, column, classes)
    skill = (hits / rows / len(members) - shares.max()) / (1 - shares.max())
    few = len(classes) <= _FEW_CLASSES
    unordered = missed_by >= _UNORDERED * by_chance
    if (few and skill > _GREAT_SKILL) or (unordered and skill > _SOME_SKILL + rows**-0.5):
        return True
    if few and all_classes:
        raise ValueError(
            f"{target} and all members hold only {listing(classes)}, which may be classes or "
            "counts; pass task='multiclass' or task='regression'"
        )
    return False


def _is_share(member: Member) -> bool:
    """Return whether a member's first rows are fractions from 0 to 1."""
    values = member.table.top.numbers_or_none(member.columns[0])
    return values is not None and 0 <= values.min() <= values.max() <= 1 + PROBABILITY_SLACK


def _sum_to_whole(members: list[Member], classes: int) -> bool:
    """Return whether single columns add up as the probabilities of some members' classes do."""
    total = np.sum([member.table.top.numbers(member.columns[0]) for member in members], axis=0)
    whole = max(round(total[0]), 1)
    return len(members) >= classes and bool(np.abs(total - whole).max() < 0.02 * whole)


def _are_class_shares(members: list[Member], counts: Mapping[str, int]) -> bool:
    """Return whether single columns look like the probabilities of classes."""
    shares = [member for member in members if not is_whole_column(member)]  # The rest may be keys.
    if not shares or not all(map(_is_share, shares)):
        return False
    # Forecasts of rare events lie from 0 to 1 too, but then so does the targets' mean.
    mean = np.average([float(label_key(name)) for name in counts], weights=[*counts.values()])
    return bool(mean > 1) or _sum_to_whole(shares, len(counts))


def _has_classes(members: list[Member], layout: Layout, read: Read) -> bool:
    if (counts := layout.counts) is None:
        return False
    widest, numeric = max(len(m.columns) for m in members), list(map(is_numeric, counts))
    if widest > 1 or len(counts) == 1:
        return not any(numeric) or len(counts) <= max(widest + 1, _FEW_CLASSES)
    recur = sum(counts.values()) >= 2 * len(counts)
    if any(map(_holds_words, members)) and (len(counts) <= _FEW_CLASSES or recur):
        return True
    if not all(numeric):
        if len(counts) > 2 and not any(numeric) and not any(map(is_number, counts)):
            raise ValueError(
                f"{layout.target} holds {listing(counts, 3)}, which are not numbers, but each "
                "member is one column of numbers. Save amounts without units or signs of "
                "currency; for classes, a member needs their labels, or a column for each"
            )
        return len(counts) == 2 and not all(map(is_number, counts))
    if len(counts) == 2 and all(map(is_whole, counts)):
        return recur or set(map(label_key, counts)) <= {-1, 0, 1}
    few = recur and len(counts) <= _FEW_CLASSES and all(map(is_whole, counts))
    if few and _are_class_shares(members, counts):
        raise ValueError(
            f"{layout.target} holds only {listing(counts)}, and every member lies from 0 to 1, as "
            "the probability of a class does. Name each column after its member and class, as in "
            f"svm_{next(iter(counts))}, or give an array of shape (rows, classes, members); for "
            "counts, pass task='regression'"
        )
    return recur and _are_labels(members, layout.target, counts, read)


def _checked(classes: tuple[str, ...], target: Place, request: Request) -> tuple[str, ...]:
    """Return the classes of a task that has some, with the positive one of two last."""
    if not classes:
        raise ValueError(f"{target} has too many distinct values to be classes")
    if len(classes) < 2 or (request.task == "binary" and len(classes) > 2):
        raise ValueError(
            f"the task needs two classes{' or more' * (request.task != 'binary')}, but {target} "
            f"has {len(classes)}: {listing(classes)}; for a number, pass task='regression'"
        )
    if request.positive is None or len(classes) > 2:
        return classes
    (index,) = class_indices([request.positive], classes)
    if index < 0:
        raise ValueError(f"positive={request.positive!r} is not a class of {listing(classes)}")
    return classes[1 - index], classes[index]


def _readings(cells: Cells, column: int, classes: Sequence[str]) -> set[str]:
    """Return the outputs that these cells of one column allow, for two classes."""
    values = cells.numbers(column, check=False)
    low, high = float(values.min()), float(values.max())
    within = max(high, -low) <= 1 + PROBABILITY_SLACK
    allowed = {"probability"} if within and low >= -PROBABILITY_SLACK else set()
    keys = set(map(label_key, classes))
    if within and (keys == {-1, 1} or (abs(values[0]) == 1 and np.all(np.abs(values) == 1))):
        allowed.add("vote")
    # Of the classes 0 and 1, a label is a probability too.
    if keys != {0, 1} and _only_classes(cells, column, classes):
        allowed.add("label")
    return allowed


def _binary_outputs(
    members: list[Member], classes: Sequence[str], read: Read, anything: set[str]
) -> list[str]:
    """Say what single columns of numbers hold, reading on while one still allows several things."""
    allowed = [_readings(m.table.top, m.columns[0], classes) | anything for m in members]
    open_ = [k for k, m in enumerate(members) if len(m.table.top) != m.table.n_rows]
    if open_ := [k for k in open_ if len(allowed[k]) > 1]:
        for block in read([members[k].places[0] for k in open_], len(open_)):
            for k in open_:
                found = (
                    _readings(block[members[k].table], members[k].columns[0], classes) | anything
                )
                allowed[k] = allowed[k] & found or allowed[k]  # If none, the pass names the cell.
    narrowest_first = "label", "probability", "vote", "score"
    return [min(each, key=narrowest_first.index, default="probability") for each in allowed]


def _with_outputs(
    members: list[Member], classes: Sequence[str], layout: Layout, read: Read
) -> list[Member]:
    logits, ranks = layout.request.logits, layout.request.metric == "roc_auc"
    outputs, undecided = [], []
    for k, member in enumerate(members):
        single = len(member.columns) == 1
        labels = single and (len(classes) > 2 or _holds_words(member))
        if labels and logits and not _only_classes(member.table.top, member.columns[0], classes):
            raise ValueError(
                f"the logits of the member {member.name!r} need a column for each class "
                f"({listing(classes)})"
            )
        scores = "score" if ranks and not single and not _sums_to_one(member) else "probability"
        outputs.append("label" if labels else "logit" if logits else scores)
        undecided += [k] * (single and outputs[k] == "probability")
    found = _binary_outputs(
        [members[k] for k in undecided], classes, read, {"score"} if ranks else set()
    )
    # A number in a name may be a seed or a fold, so only a word can name the negative class.
    by_name = not layout.lone and not is_numeric(classes[0])
    for k, output in zip(undecided, found, strict=True):
        named = by_name and names.named_class(members[k].places[0].name, classes) == 0
        outputs[k] = "complement" if named and output == "probability" else output
    return [member._replace(output=each) for member, each in zip(members, outputs, strict=True)]


def find_members(layout: Layout, read: Read) -> tuple[tuple[str, ...], list[Member]]:
    """Return the classes, none for regression, and the members with their outputs."""
    request, classes = layout.request, tuple(layout.counts or ())
    if request.logits and request.task == "regression":
        raise ValueError("logits=True is for classes, but the task is regression")
    members = _split(layout.offered[0], classes, request.logits) if layout.lone else layout.offered
    told = request.task or request.logits
    if request.task == "regression" or not (told or _has_classes(members, layout, read)):
        classes = ()
    else:
        classes = _with_unseen_classes(members, classes) if classes and not layout.lone else classes
        classes = _checked(classes, layout.target, request)
    if request.positive is not None and len(classes) != 2:
        raise ValueError(f"positive= is for two classes, but there are {len(classes)}")
    members = [m._replace(columns=by_class(m.table, m.columns, classes)) for m in members]
    return classes, _with_outputs(members, classes, layout, read) if classes else members
