"""`Blend`: the weights that ``fastfp fit`` found, their file, and their use on new predictions."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import atomic, validation
from ..kernels.policy import Floats
from . import naming
from .weighting import one_hot

FORMAT, VERSION = "fastfp-blend", 1
TASKS = ("binary", "multiclass", "regression")
_OUTPUTS = {
    "binary": ("probability", "complement", "vote", "label"),
    "multiclass": ("probability", "label"),
    "regression": ("value",),
}
_SLACK = 1e-5  # Probabilities that were averaged in float32 can pass 1.


class Member(NamedTuple):
    """A kept member, what its predictions are, and its place among all that were offered."""

    name: str
    weight: float
    output: str
    position: int


def first_out_of_range(values: NDArray[Any], output: str) -> int | None:
    """Return the flat index of the first value that such an output cannot take, if any."""
    if output == "value":
        valid = np.isfinite(values)
    else:
        low, high = (-1 if output == "vote" else 0) - _SLACK, 1 + _SLACK
        if not values.size or low <= values.min() <= values.max() <= high:
            return None
        valid = (values >= low) & (values <= high)
    return None if valid.all() else int(valid.argmin())


def on_common_scale(values: NDArray[Any], output: str, n_classes: int) -> NDArray[Any]:
    """Return what is averaged: values, the positive class's probability, or every class's.

    Labels come as class indices, and a column a class in the order of the classes.
    """
    if values.ndim == 2:
        return values[:, 1] if n_classes == 2 else values
    if output == "label":
        return values if n_classes == 2 else one_hot(values, n_classes)
    if output == "vote":
        return (values.astype(np.float64) + 1) / 2
    return 1 - values.astype(np.float64) if output == "complement" else values


@dataclass(frozen=True)
class Blend:
    """A weighted mean of named members. ``fastfp fit`` writes one, and `load` reads it.

    Attributes
    ----------
    task : {"binary", "multiclass", "regression"}
    members : tuple
        The kept members, each with a `name` and a `weight`.
    classes : tuple of str
        In the order of the result's columns. Of two, the second is the positive one.
    n_offered : int
        How many members there were to choose from.
    target, id : str or None
        The names of those columns in the files.
    """

    task: str
    members: tuple[Member, ...]
    classes: tuple[str, ...]
    n_offered: int
    target: str | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise ValueError(f"task must be one of {naming.listing(TASKS)}, not {self.task!r}")
        names = [member.name for member in self.members]
        given = [name for name in (self.target, self.id) if name is not None]
        if not all(isinstance(name, str) for name in (*names, *self.classes, *given)):
            raise ValueError("the names of members, classes and columns must be text")
        n = len(self.classes)
        fits = {"regression": n == 0, "binary": n == 2, "multiclass": n > 2}[self.task]
        if not fits or len(naming.sorted_classes(self.classes)) != n:
            raise ValueError(f"a {self.task} blend cannot have the classes {list(self.classes)}")
        validation.count(self.n_offered, "n_offered")
        for name, weight, output, position in self.members:
            validation.non_negative(weight, f"the weight of {name!r}")
            if output not in _OUTPUTS[self.task]:
                raise ValueError(f"member {name!r} of a {self.task} blend has output {output!r}")
            if validation.count(position, f"the position of {name!r}", 0) >= self.n_offered:
                raise ValueError(f"the position of {name!r} must be less than n_offered")
        if not len(names) == len(set(names)) == len({m.position for m in self.members}):
            raise ValueError("two members have the same name or position")
        total = math.fsum(self.weights.values())
        if abs(total - 1) > 1e-6:
            raise ValueError(f"the weights must sum to 1, not {total:.9g}")

    @property
    def weights(self) -> dict[str, float]:
        """The kept members' weights, by name."""
        return {member.name: member.weight for member in self.members}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Blend":
        """Read a blend file, of this release or any earlier one."""
        try:
            saved = json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is not a blend file: it is not JSON ({error})") from error
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ValueError(f'{path} is not a blend file: it lacks "format": "{FORMAT}"')
        if saved.get("version") != VERSION:
            raise ValueError(
                f"{path} has format version {saved.get('version')!r}, and this fastfp reads "
                f"version {VERSION}; upgrade fastfp"
            )
        try:
            members = tuple(Member(*(m[key] for key in Member._fields)) for m in saved["members"])
            classes, n_offered = tuple(saved["classes"]), saved["n_offered"]
            return cls(saved["task"], members, classes, n_offered, saved["target"], saved["id"])
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the blend as JSON. A failure leaves an older file whole."""
        saved = {
            "format": FORMAT,
            "version": VERSION,
            "task": self.task,
            "target": self.target,
            "id": self.id,
            "classes": self.classes,
            "n_offered": self.n_offered,
            "members": [member._asdict() for member in self.members],
        }
        with atomic.replacing(path) as file:
            file.write(f"{json.dumps(saved, indent=2, ensure_ascii=False)}\n".encode())

    def apply(self, predictions: Any) -> Floats:
        """Blend new predictions. Rows pair up by position.

        Parameters
        ----------
        predictions : mapping, DataFrame or array
            A mapping from each kept member's name to a vector, or to an array or DataFrame with a
            column a class; a DataFrame with a column a member; or an array of shape (rows,
            members) or (rows, classes, members), of the kept members or all that were offered.
            Classes without names are in sorted order, as from ``predict_proba``.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            Values, the probability of ``classes[1]``, or for multiclass that of every class.
        """
        parts = self._split(predictions)
        indexes = [part.index for part in parts if hasattr(part, "iloc")]
        if not all(index.equals(indexes[0]) for index in indexes[1:]):
            raise ValueError("the members' pandas indexes differ; align or reset them first")
        outputs = [self._read(*pair) for pair in zip(self.members, parts, strict=True)]
        for member, output in zip(self.members, outputs, strict=True):
            if len(output) != len(outputs[0]):
                raise ValueError(
                    f"member {member.name!r} has {len(output)} rows, "
                    f"but {self.members[0].name!r} has {len(outputs[0])}"
                )
        return self._mean(outputs)

    def _mean(self, outputs: list[NDArray[Any]]) -> Floats:
        total = np.zeros(outputs[0].shape)
        for member, output in zip(self.members, outputs, strict=True):
            total += np.multiply(output, member.weight, dtype=np.float64)
        # Rounding must not leave a probability above 1, which scoring functions refuse.
        return total.clip(0.0, 1.0) if self.classes else total

    def _split(self, predictions: Any) -> list[Any]:
        """Return each kept member's own predictions."""
        if isinstance(predictions, Mapping) or hasattr(predictions, "columns"):
            keys = list(predictions if isinstance(predictions, Mapping) else predictions.columns)
            found = naming.member_columns(self.weights, [str(key) for key in keys], self.classes)
            if missing := [name for name in self.weights if name not in found]:
                raise ValueError(f"the predictions lack the member {naming.listing(missing)}")
            groups = ([predictions[keys[i]] for i in found[name]] for name in self.weights)
            by_rank = np.argsort(naming.ranks(self.classes))
            return [g[0] if len(g) == 1 else np.column_stack(g)[:, by_rank] for g in groups]
        array, kept = np.asanyarray(predictions), len(self.members)
        if array.ndim not in (2, 3) or array.shape[-1] not in (kept, self.n_offered):
            raise ValueError(
                f"the last axis must hold the {kept} kept members or all {self.n_offered} that "
                f"were offered, but the predictions have shape {array.shape}"
            )
        if array.shape[-1] == self.n_offered:
            return [array[..., member.position] for member in self.members]
        return [array[..., i] for i in range(kept)]

    def _read(self, member: Member, part: Any) -> NDArray[Any]:
        """Check one member's predictions, and bring them to the common scale."""
        name, n_classes, output = f"member {member.name!r}", len(self.classes), member.output
        order: list[int] | None = naming.ranks(self.classes)
        if n_classes and len(columns := list(getattr(part, "columns", ()))) > 1:
            order = naming.class_columns([str(column) for column in columns], self.classes)
            if order is None:
                raise ValueError(
                    f"{name} needs a column for each of {naming.listing(self.classes)}, "
                    f"but has {naming.listing(columns)}"
                )
            part, order = part[[columns[i] for i in order]], list(range(n_classes))
        shape = np.shape(part)
        single = len(shape) == 1 or shape[1:] == (1,)
        if single and output == "label":
            labels, inverse = np.unique(np.ravel(part).astype(str), return_inverse=True)
            codes = np.array(naming.class_indices(labels, self.classes), np.intp)[inverse]
            if (codes < 0).any():
                row = codes.argmin()
                raise ValueError(f"{name} holds {labels[inverse[row]]} at row {row}: not a class")
            return on_common_scale(codes, output, n_classes)
        if not (n_classes <= 2 if single else n_classes and shape[1:] == (n_classes,)):
            wanted = f"a column for each of {n_classes} classes" if n_classes else "one column"
            raise ValueError(f"{name} must have {wanted}, but has shape {shape}")
        values = validation.real_array(part, name)
        values, output = (values.ravel(), output) if single else (values[:, order], "probability")
        if (at := first_out_of_range(values, output)) is not None:
            row = np.unravel_index(at, values.shape)[0]
            raise ValueError(f"{name} holds {values.flat[at]} at row {row}: not a valid {output}")
        return on_common_scale(values, output, n_classes)
