"""`Blend`: a weighted mean of named members, its file, and its use on new predictions."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.arrays import Floats
from ..common.text import listing
from . import naming, storage
from .changes import Fitted, rechecked
from .frames import Frame, column_name, is_pandas, keys_of, require_equal_ids, require_equal_lengths
from .member import MemberColumns, Seen
from .outputs import OUTPUTS, weighted_sum
from .report import Report
from .task import TASKS, Task


class KeptMember(NamedTuple):
    """A kept member, what its predictions are, and its place among all that were offered."""

    name: str
    weight: float
    output: str
    position: int


@dataclass(frozen=True)
class Blend:
    """A weighted mean of named members. `fit` finds one, as ``fastfp fit`` does.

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
        The names of those columns in the files. For a key of several columns, `id` is a tuple.
    report : dict or None
        The figures that ``fastfp fit`` prints, which also print as it does. None after `load`.
    seen : tuple
        What the offered members' columns were like, against which new predictions are checked.
    by_column : bool
        Whether the members' files hold other predictions too, so that columns are found by name.
    """

    task: str
    members: tuple[KeptMember, ...]
    classes: tuple[str, ...]
    n_offered: int
    target: str | None = None
    id: str | tuple[str, ...] | None = None
    report: Report | None = field(default=None, compare=False, repr=False)
    seen: tuple[Seen, ...] = field(default=(), compare=False, repr=False)
    by_column: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise ValueError(f"task must be one of {listing(TASKS)}, not {self.task!r}")
        names = [member.name for member in self.members]
        given = [name for name in (self.target, *self.key) if name is not None]
        given += [name for seen in self.seen for name in (seen.name, *seen.columns)]
        if not all(isinstance(name, str) for name in (*names, *self.classes, *given)):
            raise ValueError("the names of members, classes and columns must be text")
        n = len(self.classes)
        fits = n != 1 and Task(self.classes).name == self.task
        if not fits or len(naming.sorted_classes(self.classes)) != n:
            raise ValueError(f"a {self.task} blend cannot have the classes {list(self.classes)}")
        validation.count(self.n_offered, "n_offered")
        for name, weight, output, position in self.members:
            validation.non_negative(weight, f"the weight of {name!r}")
            if output not in OUTPUTS[self.task]:
                raise ValueError(f"member {name!r} of a {self.task} blend has output {output!r}")
            if validation.count(position, f"the position of {name!r}", 0) >= self.n_offered:
                raise ValueError(f"the position of {name!r} must be less than n_offered")
        if not len(names) == len(set(names)) == len({m.position for m in self.members}):
            raise ValueError("two members have the same name or position")
        if len({member.output == "log1p" for member in self.members}) > 1:
            raise ValueError("either every member has the output 'log1p', or none has")
        total = math.fsum(self.weights.values())
        if abs(total - 1) > 1e-6:
            raise ValueError(f"the weights must sum to 1, not {total:.9g}")
        for seen in self.seen:
            if seen.size is not None:
                validation.non_negative(seen.size, f"the size of {seen.name!r}")

    @property
    def key(self) -> tuple[str, ...]:
        """The names of the columns that align rows; none if rows pair up by position."""
        return self.id if isinstance(self.id, tuple) else () if self.id is None else (self.id,)

    @property
    def weights(self) -> dict[str, float]:
        """The kept members' weights, by name."""
        return {member.name: member.weight for member in self.members}

    @classmethod
    def fit(
        cls,
        predictions: Any,
        y: Any,
        *,
        task: str | None = None,
        max_members: int | None = None,
        diversity: float = 0.0,
        sample_weight: Any = None,
        cv: Any = 5,
        metric: str | Callable[..., float] = "squared_error",
        quantile: float = 0.5,
        logits: bool = False,
    ) -> "Blend":
        """Find the weighted mean of out-of-fold predictions that scores best by a metric.

        Parameters
        ----------
        predictions : DataFrame, mapping or array
            A pandas or Polars DataFrame, read as ``fastfp fit`` reads one table; a mapping from
            each member's name to a vector, or to a column for each class; or an array of shape
            (rows, members) or (rows, classes, members), whose members are named "0", "1", ...
        y : array-like of shape (rows,)
            The true values or classes. pandas objects are paired by index, or refused.
        task : {"binary", "multiclass", "regression"}, optional
            By default it is inferred.
        max_members : int, optional
            A hard cap on the members kept.
        diversity : float
            The diversity required, as a fraction of the range that the kept members can attain.
            For the two squared errors only.
        sample_weight : array-like of shape (rows,), optional
            A weight of 2 counts a row twice.
        cv : int, array-like of shape (rows,), splitter or None
            The folds of the report's cross-validated error, which have no effect on the weights:
            their number, a fold label for each row, or a scikit-learn splitter whose test sets do
            not overlap. A number gives runs of neighbouring rows within each class. None skips it.
        metric : str or callable
            "squared_error", "log_loss", "absolute_error", "pinball" and "squared_log_error" are
            solved to a proved optimum. "roc_auc" and a callable ``(y, prediction) -> loss`` get a
            local search, and no proof.
        quantile : float
            The quantile that "pinball" aims at.
        logits : bool
            Whether the predictions are margins or logits. Each member's are turned into
            probabilities, by the sigmoid or the softmax, and `apply` does the same.
        """
        # Fitting needs Numba, which loading and applying a blend must not import.
        from .fit import fit_blend
        from .memory import source_in_memory
        from .weighting import Settings

        settings = Settings(max_members, diversity, metric=metric, quantile=quantile).checked()
        logits = validation.flag(logits, "logits")
        source = source_in_memory(
            predictions,
            y,
            task=task,
            sample_weight=sample_weight,
            cv=cv,
            logits=logits,
            with_labels=callable(metric),
        )
        return fit_blend(source, settings)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Blend":
        """Read a blend file, of this release or any earlier one."""
        saved = storage.read_fields(path)
        try:
            members = [[m[key] for key in KeptMember._fields] for m in _listed(saved["members"])]
            seen = [
                Seen(each["name"], _listed(each["columns"]), each["size"], each["whole"])
                for each in _listed(saved.get("seen", []))
            ]
            return cls(
                task=saved["task"],
                members=tuple(map(KeptMember._make, members)),
                classes=_listed(saved["classes"]),
                n_offered=saved["n_offered"],
                target=saved["target"],
                id=tuple(saved["id"]) if isinstance(saved["id"], list) else saved["id"],
                seen=tuple(seen),
                by_column=bool(saved.get("by_column")),
            )
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the blend as JSON. A failure leaves an older file whole."""
        fields = {
            "task": self.task,
            "target": self.target,
            "id": self.id,
            "classes": self.classes,
            "n_offered": self.n_offered,
            "members": [member._asdict() for member in self.members],
        }
        optional = {"by_column": self.by_column, "seen": [seen._asdict() for seen in self.seen]}
        storage.write_fields(
            path, fields | {key: value for key, value in optional.items() if value}
        )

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
        indexes = [part.index for part in parts if is_pandas(part)]
        if not all(index.equals(indexes[0]) for index in indexes[1:]):
            raise ValueError("the members' pandas indexes differ; align or reset them first")
        frames = [
            Frame(part, f"member {name!r}") for name, part in zip(self.weights, parts, strict=True)
        ]
        require_equal_lengths(frames)
        require_equal_ids(frames)
        return weighted_mean(self, map(self._read, self.members, frames))

    def _split(self, predictions: Any) -> list[Any]:
        """Return each kept member's own predictions."""
        if isinstance(predictions, Mapping) or hasattr(predictions, "columns"):
            keys = list(predictions) if isinstance(predictions, Mapping) else keys_of(predictions)
            names = list(map(str if isinstance(predictions, Mapping) else column_name, keys))
            found = naming.member_columns(self.weights, names, self.classes)
            if not found and self.n_offered == 1:  # Its columns may be named after classes alone.
                own = naming.member_columns([""], names, self.classes)
                found = {self.members[0].name: own[""]} if own else {}
            if missing := [name for name in self.weights if name not in found]:
                raise ValueError(f"the predictions lack the member {listing(missing)}")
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

    def _read(self, member: KeptMember, frame: Frame) -> NDArray[Any]:
        """Check one member's predictions, and bring them to the common scale."""
        n_classes, width = len(self.classes), len(frame.names)
        columns: list[int] | None = None
        if width == 1:
            columns = [0] if n_classes <= 2 or member.output == "label" else None
        elif n_classes and (frame.named or width == n_classes):
            columns = (
                naming.class_columns(frame.names, self.classes)
                if frame.named
                else naming.ranks(self.classes)
            )
        if columns is None:
            wanted = f"a column for each of {listing(self.classes)}" if n_classes else "one column"
            has = listing(frame.names) if frame.named else f"shape {(len(frame), width)}"
            raise ValueError(f"{frame.origin} needs {wanted}, but has {has}")
        found = MemberColumns(member.name, 0, columns, member.output)
        found = rechecked(found, frame.top(), fitted(self, member), own_table=True)
        return found.read(frame.rows(), self.classes)


def _listed(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise TypeError(f"{value!r:.40} is not a list")
    return tuple(value)


def fitted(blend: Blend, member: KeptMember) -> Fitted:
    """Return what a kept member's new predictions are compared with."""
    seen = next((seen for seen in blend.seen[member.position :] if seen.name == member.name), None)
    return Fitted(seen, blend.classes, blend.target)


def weighted_mean(blend: Blend, outputs: Iterable[NDArray[Any]]) -> Floats:
    """Blend the kept members' predictions, which are on the common scale."""
    total = weighted_sum(outputs, blend.weights.values())
    if blend.members[0].output == "log1p":
        return np.expm1(total)
    # Rounding must not leave a probability above 1, which scoring functions refuse.
    return total.clip(0.0, 1.0) if blend.classes else total
