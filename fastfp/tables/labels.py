"""Classes, which are kept as text, and the labels that stand for them."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,3})?")
_TRUTH = {"false": Decimal(0), "true": Decimal(1)}


def label_key(label: object) -> Decimal | str:
    """Return a label's value, which is the same for 1, 1.0 and True."""
    return _key_of_text(str(label).strip())


@lru_cache(maxsize=4096)
def _key_of_text(text: str) -> Decimal | str:
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return _TRUTH.get(text.lower(), text)


def is_numeric(label: object) -> bool:
    """Return whether a label is a number or a truth value."""
    return isinstance(label_key(label), Decimal)


def is_whole(label: object) -> bool:
    """Return whether a label is a whole number or a truth value."""
    return isinstance(key := label_key(label), Decimal) and key == key.to_integral_value()


def sorted_classes(labels: Iterable[str], *, typed: bool = True) -> tuple[str, ...]:
    """Return the classes in scikit-learn's order. Unless `typed`, 1 and 1.0 are the same one."""
    spellings: dict[Decimal | str, str] = {}
    for label in map(str.strip, labels):
        spellings.setdefault(label_key(label) if not typed and is_whole(label) else label, label)
    classes = sorted(spellings.values())
    return tuple(sorted(classes, key=label_key) if all(map(is_numeric, classes)) else classes)


def class_indices(labels: Iterable[object], classes: Sequence[str]) -> list[int]:
    """Return each label's index among `classes`, by its spelling or else its value; or -1."""
    spelled = {name: i for i, name in enumerate(classes)}
    valued = {label_key(name): i for i, name in enumerate(classes)}
    return [spelled.get(str(label), valued.get(label_key(label), -1)) for label in labels]


def ranks(classes: Sequence[str]) -> list[int]:
    """Return each class's place in sorted order, which is the order of unnamed columns."""
    return class_indices(classes, sorted_classes(classes))
