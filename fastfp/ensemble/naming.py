"""The names in a list of models, and errors that say which member raised them."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any


def name_and_model(entry: Any) -> tuple[str | None, Any]:
    """Read an entry of the list: a model, or a (name, model) pair as `VotingClassifier` takes."""
    pair = isinstance(entry, list | tuple) and len(entry) == 2
    if pair and (isinstance(entry, tuple) or isinstance(entry[0], str)):
        return str(entry[0]), entry[1]
    return None, entry


def is_dropped(model: Any) -> bool:
    """Return whether the word "drop" stands in place of a model."""
    return isinstance(model, str) and model == "drop"


def addressable(estimator: Any, reserved: Collection[str]) -> dict[str, int]:
    """Return the position of each listed model that `set_params` can reach by its name."""
    if not isinstance(estimator, list | tuple):
        return {}
    names = [name_and_model(entry)[0] for entry in estimator]
    counts = Counter(names)
    return {
        name: position
        for position, name in enumerate(names)
        if name and counts[name] == 1 and "__" not in name and name not in reserved
    }


def describe(position: int, name: str | None, model: Any) -> str:
    """Return how messages refer to a member."""
    return f"member {position} ({'' if name is None else f'{name!r}, '}{type(model).__name__})"


@contextmanager
def blaming(member: str) -> Iterator[None]:
    """Start the message of any error with `member`, and keep the error's type and traceback."""
    try:
        yield
    except Exception as error:
        if len(error.args) == 1 and str(error) == error.args[0]:
            error.args = (f"{member}: {error}",)
        if member not in str(error):  # This kind of error builds its own message.
            error.add_note(f"Raised by {member}.")
        raise
