"""Matching columns, members and classes by name, as people spell them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,3})?")
_TRUTH = {"false": Decimal(0), "true": Decimal(1)}
_SEPARATORS = "_-.:/= "
_LONGEST_SPELLING = 32  # What zeros and spaces may add to a class's name.


def folded(name: str) -> str:
    """Return `name` without its letter case and stray spaces."""
    return " ".join(name.split()).casefold()


def find(name: str, names: Sequence[str]) -> int | None:
    """Return where `name` is: as spelled or, failing that, apart from case and spaces."""
    found = [i for i, other in enumerate(names) if other == name]
    found = found or [i for i, other in enumerate(names) if folded(other) == folded(name)]
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
    return found[0] if found else None


def label_key(label: object) -> Decimal | str:
    """Return what identifies a class, so that 1, 1.0 and True are the same one."""
    return _key_of_text(str(label).strip())


@lru_cache(maxsize=4096)
def _key_of_text(text: str) -> Decimal | str:
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return _TRUTH.get(text.lower(), text)


def is_numeric(label: object) -> bool:
    """Return whether a label is a number or a truth value."""
    return isinstance(label_key(label), Decimal)


def sorted_classes(labels: Iterable[str]) -> tuple[str, ...]:
    """Return one spelling of each class, in the order that scikit-learn gives them."""
    spellings: dict[Decimal | str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), label.strip())
    numeric = all(isinstance(key, Decimal) for key in spellings)
    return tuple(sorted(spellings.values(), key=label_key if numeric else str))


def class_indices(labels: Iterable[object], classes: Sequence[str]) -> list[int]:
    """Return each label's index among `classes`, or -1."""
    index = {label_key(name): i for i, name in enumerate(classes)}
    return [index.get(label_key(label), -1) for label in labels]


def ranks(classes: Sequence[str]) -> list[int]:
    """Return each class's place in sorted order, which is the order of unnamed columns."""
    return class_indices(classes, sorted_classes(classes))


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
    """Return the index of the class that a column is named after, as prob_yes is after yes."""
    name = folded(column)
    start = max(0, len(name) - max(map(len, classes)) - _LONGEST_SPELLING)
    for cut in range(start, len(name)):  # The longest ending first, since not_spam ends in spam.
        if not cut or name[cut - 1] in _SEPARATORS + "([" or name[:cut] == "p":
            for i, each in enumerate(classes):
                ending = name[cut:].rstrip(")]") if name[cut - 1] in "([" else name[cut:]
                if label_key(ending) == label_key(folded(each)):
                    negated = re.search(r"(^|[\W_])(not|non|no)[\W_]$", name[:cut])
                    glued = name[:cut] == "p" and not is_numeric(ending)
                    return None if negated or glued else i
    return None


def class_groups(columns: Sequence[str], classes: Sequence[str]) -> dict[str, list[int]]:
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


def class_columns(columns: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Return one member's column for each class: by name, or by number in their sorted order."""
    groups = class_groups(columns, classes)
    if not groups and len(columns) == len(classes):
        groups = class_groups(columns, [str(i) for i in ranks(classes)])
    return next(iter(groups.values())) if len(groups) == 1 else None


def member_columns(
    members: Iterable[str], columns: Sequence[str], classes: Sequence[str]
) -> dict[str, list[int]]:
    """Return the columns, in one table of them all, of each member that is there."""
    groups = class_groups(columns, classes) if classes else {}
    unique = (
        {name: i for i, name in enumerate(columns)} if len(set(columns)) == len(columns) else {}
    )
    found = {}
    for name in members:
        if (column := unique[name] if name in unique else find(name, columns)) is not None:
            found[name] = [column]
        elif (group := find(name, list(groups))) is not None:
            found[name] = list(groups.values())[group]
    return found
