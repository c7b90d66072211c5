"""Matching columns, members and classes by name, as people spell them."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache

from .labels import label_key, ranks

# Words that say "a prediction", and not of what.
_GENERIC = re.compile(
    r"[pyxv]|y?hat|pred\w*|prob\w*|score|value|target|label|output|response|mean|class|forecast"
    r"|fcst|estimate|fitted|result|oof|train|val|valid|validation|test|sub|submission|column|of|is"
)
# Words that tell a member's out-of-fold predictions from its new ones, and not one from another.
_ROLE = re.compile(r"oof|train|val|valid|test|sub|submission|pred|preds|predictions?")
# A word that models' names have too must come last.
_BOUND = re.compile(
    r"\b(upper|lower|high|low|hi|lo|ci|[lu]?cl|bound|quantile|percentile|(min|max|lb|ub)$)\b"
)
_PERCENTILE = re.compile(r"(?i)(?<![a-z])[pq]_?(0?\.\d+|\d[05]|01|9[79])(?!\d)|(\d[\d.]*)(%|th)")
_SEPARATORS = "_-.:/= "
_LONGEST_SPELLING = 32  # What zeros and spaces may add to a class's name.


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Return `name` without its letter case, its stray spaces and its Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def without_role(name: str) -> str:
    """Return the words that oof_svm and test_svm share."""
    return " ".join(w for w in re.split(r"[-_./ ]+", name.casefold()) if not _ROLE.fullmatch(w))


def find(name: str, names: Sequence[str]) -> int | None:
    """Return where `name` is: as spelled or, failing that, apart from case and spaces."""
    found = [i for i, other in enumerate(names) if other == name]
    found = found or [i for i, other in enumerate(names) if folded(other) == folded(name)]
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
    return found[0] if found else None


def words_of(name: str) -> list[str]:
    """Split a name into words and numbers, at capitals too as in probYes."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?|[^\W\d_]+", spaced)


def telling_words(name: str) -> set[str]:
    """Return the words of a name that say more than "a prediction"."""
    return {word for word in words_of(name) if not _GENERIC.fullmatch(word)}


def is_bound(name: str, others: Sequence[str] = (), *, numbers: bool = True) -> bool:
    """Return whether a name is that of an interval's end. Beside p9 or p11, p10 is only a count."""
    if not (numbers and (found := _PERCENTILE.search(name))):
        return bool(_BOUND.search(" ".join(words_of(name))))
    number = found[1] or found[2]
    neighbours = (str(int(number) + step) for step in (-1, 1) if number.isdigit())
    counts = any(name.replace(number, each) in others for each in neighbours)
    return not counts and number not in ("50", "0.5", "0.50")


def _prefixed(prefix: str, columns: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Return the column of each class, if each has just one that is `prefix` and its name."""
    rests = {
        i: name[len(prefix) :]
        for i, name in enumerate(columns)
        if name[: len(prefix)].casefold() == prefix.casefold()
    }
    for key in (label_key, lambda text: label_key(folded(text))):
        places: dict[Decimal | str, list[int]] = {}
        for i, rest in rests.items():
            places.setdefault(key(rest), []).append(i)
        found = [places.get(key(name), []) for name in classes]
        if all(len(each) == 1 for each in found) and len({i for (i,) in found}) == len(classes):
            return [i for (i,) in found]
    return None


def class_prefix(columns: Sequence[str], classes: Sequence[str]) -> str:
    """Return the text that stands before the class in these columns, one for each class."""
    prefixes = (columns[0][:cut] for cut in range(len(columns[0])))
    return next((p for p in prefixes if _prefixed(p, columns, classes) is not None), "")


def named_class(column: str, classes: Sequence[str]) -> int | None:
    """Return the index of the class that ends a name, or is all that it says, as in yes_prob."""
    words, telling = (list(map(label_key, each(column))) for each in (words_of, telling_words))
    for i in sorted(range(len(classes)), key=lambda i: -len(classes[i])):  # not_spam, then spam.
        own = list(map(label_key, words_of(classes[i])))
        negated = {"not", "non", "no"} & set(words[-len(own) - 1 : -len(own)])
        if own and (set(own) == set(telling) or (words[-len(own) :] == own and not negated)):
            return i
    return None


def _by_prefix(columns: Sequence[str], classes: Sequence[str]) -> dict[str, list[int]]:
    """Return each prefix that has a column for every class, with those columns in class order.

    ``cat, dog`` has the prefix "", and ``rf_cat, rf_dog, svm_cat, svm_dog`` has "rf" and "svm".
    """
    first, longest = label_key(folded(classes[0])), len(classes[0]) + _LONGEST_SPELLING
    prefixes = dict.fromkeys(
        name[:cut]
        for name in columns
        for cut in range(max(0, len(name) - longest), len(name))
        if label_key(folded(name[cut:])) == first
    )
    groups: dict[str, list[int]] = {}
    taken = set[tuple[int, ...]]()
    ordered = sorted((name.casefold(), i) for i, name in enumerate(columns))
    for prefix in prefixes:
        # In sorted order, the names that share a prefix are neighbours.
        low, high = (bisect_left(ordered, (prefix.casefold() + end,)) for end in ("", "\U0010ffff"))
        near = [i for _, i in ordered[low:high]]
        found = [near[i] for i in _prefixed(prefix, [columns[i] for i in near], classes) or ()]
        if found and tuple(found) not in taken:
            taken.add(tuple(groups.setdefault(prefix.rstrip(_SEPARATORS), found)))
    return groups


def class_groups(columns: Sequence[str], classes: Sequence[str]) -> Iterator[dict[str, list[int]]]:
    """Yield the members that have a column for every class: at the end of its name, or inside.

    ``p0_rf, p1_rf`` is the member "p_rf". A table may allow both readings, as with m0_c0 and m0_c1.
    """
    yield _by_prefix(columns, classes)
    inside: dict[str, list[int]] = {}
    first = re.compile(rf"(?i){re.escape(classes[0])}(?=([\W_].*))")
    for suffix in dict.fromkeys(found[1] for name in columns for found in first.finditer(name)):
        own = [i for i, name in enumerate(columns) if name.endswith(suffix)]
        for prefix, group in _by_prefix([columns[i][: -len(suffix)] for i in own], classes).items():
            inside.setdefault((prefix + suffix).strip(_SEPARATORS), [own[i] for i in group])
    yield inside


def class_columns(columns: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Return one member's column for each class: by name, or by number in their sorted order."""
    numbers = [[str(i) for i in ranks(classes)]] * (len(columns) == len(classes))
    readings = (groups for each in (classes, *numbers) for groups in class_groups(columns, each))
    groups = next(filter(None, readings), {})
    return next(iter(groups.values())) if len(groups) == 1 else None


def member_columns(
    members: Sequence[str], columns: Sequence[str], classes: Sequence[str], *, renamed: bool = False
) -> dict[str, list[int]]:
    """Return the columns, in one table of them all, of each member that is there.

    If they may be `renamed`, test_svm serves for oof_svm.
    """
    last, inside = class_groups(columns, classes) if classes else ({}, {})
    groups = inside | last
    unique = {name: i for i, name in enumerate(columns)}
    unique = unique if len(unique) == len(columns) else {}  # `find` refuses a repeated name.
    found = {}
    for name in members:
        if (column := unique[name] if name in unique else find(name, columns)) is not None:
            found[name] = [column]
        elif (group := find(name, list(groups))) is not None:
            found[name] = list(groups.values())[group]
    missing = [name for name in members if renamed and name not in found and without_role(name)]
    if missing:
        free = {name: [i] for i, name in enumerate(columns)} | groups
        free = {name: own for name, own in free.items() if own not in found.values()}
        stems = {name: without_role(name) for name in (*free, *missing)}
        for name in missing:
            if len(alike := [k for k in free if stems[k] == stems[name]]) == 1:
                found[name] = free.pop(alike[0])
    return found
