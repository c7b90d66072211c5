"""`Blend`: a weighted mean of named members, its file, and its use on new predictions."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Floats
from ..common.text import listing
from ..tables import new_predictions
from ..tables.columns import leave_out
from ..tables.frames import Frame, is_frame
from ..tables.keys import checking_witnesses, find_key, find_witnesses
from ..tables.names import folded
from ..tables.table import Member, Place, Request, Rows
from . import arguments, storage
from .groups import ByGroup, GroupWeights
from .member import Seen, describe, read, warn_unless_logits
from .outputs import OUTPUTS, weighted_sum
from .report import Report
from .task import TASKS, Task

_ENOUGH_ROWS, _OTHER_SCALE = 20, 30.0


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
    by : tuple of str
        The columns that hold the labels of the groups, if they had names.
    group_weights : mapping or None
        With `by`, each group's weights: ``group_weights[label][member]``.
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
    by: tuple[str, ...] = field(default=(), repr=False)
    group_weights: GroupWeights | None = field(default=None, hash=False, repr=False)

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise ValueError(f"task must be one of {listing(TASKS)}, not {self.task!r}")
        names = [member.name for member in self.members]
        given = [name for name in (self.target, *self.key, *self.by) if name is not None]
        given += [name for seen in self.seen for name in (seen.name, *seen.columns)]
        if not all(isinstance(name, str) for name in (*names, *self.classes, *given)):
            raise ValueError("the names of members, classes and columns must be text")
        n = len(self.classes)
        fits = n != 1 and Task(self.classes).name == self.task
        if not fits or len(set(self.classes)) != n:
            raise ValueError(f"a {self.task} blend cannot have the classes {list(self.classes)}")
        validation.count(self.n_offered, "n_offered")
        for name, weight, output, position in self.members:
            check = validation.non_negative if self.classes else validation.finite
            check(weight, f"the weight of {name!r}")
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
        if self.group_weights is not None:
            self.group_weights.require_sound(signed=not self.classes)
        for seen in self.seen:
            if seen.size is not None:
                validation.non_negative(seen.size, f"the size of {seen.name!r}")

    @property
    def key(self) -> tuple[str, ...]:
        """The names of the columns that align rows; none if rows pair up by position."""
        return self.id if isinstance(self.id, tuple) else () if self.id is None else (self.id,)

    @property
    def weights(self) -> dict[str, float]:
        """The kept members' weights, by name. With groups, these are the shared weights."""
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
        cv: Any = "auto",
        metric: str | Callable[..., float] = "squared_error",
        quantile: float = 0.5,
        logits: bool = False,
        members: Any = None,
        ignore: Any = None,
        id: Any = None,
        positive: Any = None,
        shrinkage: float | str | None = None,
        negative: bool = False,
        by: Any = None,
        costs: Any = None,
        budget: float | None = None,
    ) -> "Blend":
        """Find the weighted mean of out-of-fold predictions that scores best by a metric.

        Parameters
        ----------
        predictions : DataFrame, mapping or array
            A pandas or Polars DataFrame, read as ``fastfp fit`` reads one table; a mapping from
            each member's name to a vector, or to a column for each class; or an array of shape
            (rows, members) or (rows, classes, members), whose members are named "0", "1", ...
        y : array-like of shape (rows,)
            The true values or classes. Rows pair up by a key, a pandas index or their position.
        task : {"binary", "multiclass", "regression"}, optional
            By default it is inferred.
        max_members : int, optional
            A hard cap on the members kept.
        diversity : float
            The diversity required, as a fraction of the range that the kept members can attain.
            For the two squared errors only.
        sample_weight : array-like of shape (rows,), optional
            A weight of 2 counts a row twice.
        cv : "auto", int, array-like of shape (rows,), splitter or None
            The folds of the report's cross-validated error, which have no effect on the weights:
            their number, a fold label for each row, or a scikit-learn splitter whose test sets do
            not overlap. A number gives runs of neighbouring rows within each class.
            "auto" takes a column of folds if there is one, and otherwise five runs. None skips it.
        metric : str or callable
            "squared_error", "log_loss", "absolute_error", "pinball" and "squared_log_error" are
            solved to a proved optimum. "roc_auc" and a callable ``(y, prediction) -> loss`` get a
            local search, and no proof.
        quantile : float
            The quantile that "pinball" aims at.
        logits : bool
            Whether the predictions are margins or logits. Each member's are turned into
            probabilities, by the sigmoid or the softmax, and `apply` does the same.
        members : name or list of names, optional
            The only columns that hold predictions: names, or patterns such as "oof_*". This
            overrules any doubt about them.
        ignore : name or list of names, optional
            Columns that are no members.
        id : name or list of names, optional
            The key that pairs the rows: columns, or levels of a pandas index.
        positive : label, optional
            Of two classes, the one whose probability a single column holds. By default the later.
        shrinkage : float or "auto", optional
            The strength, in rows, of a pull toward equal weights; with `by`, toward the shared
            ones. By default none, and with `by` "auto". For the two squared errors only.
        negative : bool
            Let the weights of a regression go below zero. They still sum to 1.
        by : array-like of shape (rows,), name or list of names, optional
            A label for each row, or the columns that hold them. Each group gets its own weights.
            The report holds out each group's last rows: a fifth, or 1 / `cv` of them.
        costs : mapping or array-like, optional
        budget : float, optional
            Each member's cost, by name or in their order, and the most that the kept ones may cost.
        """
        # Fitting needs Numba, which loading and applying a blend must not import.
        from .fit import fit_arguments
        from .weighting import Settings

        options: dict[str, Any] = {"shrinkage": shrinkage, "negative": negative, "metric": metric}
        options |= {"grouped": by is not None, "costs": costs, "budget": budget}
        settings = Settings(max_members, diversity, quantile=quantile, **options)
        settings = settings.checked()
        if task is not None and task not in TASKS:
            raise ValueError(f"task must be one of {listing(TASKS)}, not {task!r}")
        request = arguments.as_request(id, ignore, members)._replace(
            task=task,
            positive=None if positive is None else str(positive),
            logits=validation.flag(logits, "logits"),
        )
        given = arguments.read_arguments(predictions, y, sample_weight, cv, by, request)
        return fit_arguments(given, settings)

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
            if saved["version"] < 3:
                for name, weight, *_ in members:
                    validation.non_negative(weight, f"the weight of {name!r}")
            groups = None
            if saved["version"] >= 3 and "groups" in saved:
                labels, weights = zip(*saved["groups"], strict=True)
                own = [tuple(label) if isinstance(label, list) else label for label in labels]
                groups = GroupWeights(own, [m[0] for m in members], np.array(weights, np.float64))
            return cls(
                by=_listed(saved.get("by", [])) if groups else (),
                group_weights=groups,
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
        fields: dict[str, Any] = {
            "task": self.task,
            "target": self.target,
            "id": self.id,
            "classes": self.classes,
            "n_offered": self.n_offered,
            "members": [member._asdict() for member in self.members],
        }
        optional = {"by_column": self.by_column, "seen": [seen._asdict() for seen in self.seen]}
        if groups := self.group_weights:
            fields |= {
                "by": self.by,
                "groups": zip(groups.labels, groups.matrix.tolist(), strict=True),
            }
        storage.write_fields(
            path, fields | {key: value for key, value in optional.items() if value}
        )

    def apply(
        self,
        predictions: Any,
        by: Any = None,
        *,
        members: Any = None,
        ignore: Any = None,
        id: Any = None,
    ) -> Floats:
        """Blend new predictions, each row by itself.

        Parameters
        ----------
        predictions : mapping, DataFrame or array
            A mapping from each kept member's name to a vector, or to an array or DataFrame with a
            column a class; a DataFrame with a column a member; or an array of shape (rows,
            members) or (rows, classes, members), of the kept members or all that were offered.
            Classes without names are in sorted order, as from ``predict_proba``.
        by : array-like of shape (rows,), name or list of names, optional
            Each row's group, if the blend has groups. By default, the fit's columns.
        members, ignore, id : name or list of names, optional
            As in `fit`, for members that each have a DataFrame.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            Values, the probability of ``classes[1]``, or for multiclass that of every class.
        """
        tables = list(predictions.values()) if isinstance(predictions, Mapping) else [predictions]
        names, labels = arguments.split_by(by, tables)
        names = names if names and labels is None else list(self.by)
        request = arguments.as_request(id, ignore, members)._replace(target=self.target, by=names)
        given, frames, found, witnesses = self._find_members(predictions, request)
        warn_of_other_scale(self, found)
        own = None if labels is None else arguments.paired_labels(labels, given, frames[0])
        named = by is not None or any(frame.has(names) for frame in frames)
        mean_of = blender(self, found, arguments.by_places(own, frames, names) if named else [])
        rows = arguments.side_by_side([*frames, *filter(None, [own])], (), len(found))
        empty = np.empty((0, len(self.classes)) if self.task == "multiclass" else 0)
        return np.concatenate([empty, *map(mean_of, checking_witnesses(rows, witnesses))])

    def _find_members(
        self, predictions: Any, request: Request
    ) -> tuple[Any, list[Frame], list[Member], list[list[Place]]]:
        """Return the input that sets the order, the paired frames, members and witnesses."""
        wanted = wanted_by(self)
        if is_frame(predictions):
            frame = Frame(predictions, "predictions")
            if found := new_predictions.in_one_table(wanted, frame, self.classes, self.n_offered):
                return predictions, [frame], found, []
            if self.n_offered > 1:
                raise ValueError(f"the predictions lack the member {listing(self.weights)}")
            predictions = {wanted[0].name: predictions}  # It is the only member's own.
        given = self._by_member(predictions)
        for each, (origin, value) in zip(wanted, list(given.items()), strict=True):
            flipped = each.output == "complement" and arguments.is_named_series(value)
            if flipped or arguments.says_its_class(value, each.name, self.classes):
                given[origin] = value.to_frame()
        frames = [Frame(value, name) for name, value in given.items()]
        known = self.key if all(frame.has(self.key) for frame in frames) else ()
        key = find_key(frames, request._replace(id=request.id or known), labelled=False)
        frames = arguments.paired(given, dict(zip(given, frames, strict=True)), key)
        request = request._replace(id=[*key, *self.key])
        found = [
            new_predictions.in_own_table(each, frame, self.classes, request, self.by_column)
            for each, frame in zip(wanted, frames, strict=True)
        ]
        unused = {frame: leave_out(frame, request, self.classes) for frame in frames}
        return next(iter(given.values())), frames, found, [] if key else find_witnesses(unused)

    def _by_member(self, predictions: Any) -> dict[str, Any]:
        """Return each kept member's own predictions, from a mapping or an array."""
        kept, origins = len(self.members), [f"member {name!r}" for name in self.weights]
        if isinstance(predictions, Mapping):
            parts = arguments.from_mapping(predictions, list(self.weights), self.classes)
            return dict(zip(origins, parts, strict=True))
        array = np.asanyarray(predictions)
        if array.ndim not in (2, 3) or array.shape[-1] not in (kept, self.n_offered):
            raise ValueError(
                f"the last axis must hold the {kept} kept members or all {self.n_offered} that "
                f"were offered, but the predictions have shape {array.shape}"
            )
        offered = array.shape[-1] == self.n_offered
        places = [member.position for member in self.members] if offered else range(kept)
        return {origin: array[..., i] for origin, i in zip(origins, places, strict=True)}


def _listed(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise TypeError(f"{value!r:.40} is not a list")
    return tuple(value)


def _seen(blend: Blend) -> list[Seen]:
    """Return what is recorded of each kept member. An older blend file has no record."""
    recorded = {seen.name: seen for seen in blend.seen}
    return [recorded.get(name, Seen(name, ())) for name in blend.weights]


def wanted_by(blend: Blend) -> list[new_predictions.Wanted]:
    """Return what to look for in new tables."""
    return [
        new_predictions.Wanted(member.name, member.output, member.position, seen.columns)
        for member, seen in zip(blend.members, _seen(blend), strict=True)
    ]


def warn_of_other_scale(blend: Blend, found: Sequence[Member]) -> None:
    """Warn if one member's values have grown or shrunk since the fit, and another's have not."""
    warn_unless_logits(found)
    if blend.classes or found[0].table.n_rows == 0 or len(found[0].table.top) < _ENOUGH_ROWS:
        return
    sizes = ((describe(m).size, seen) for m, seen in zip(found, _seen(blend), strict=True))
    changes = sorted((now / seen.size, seen.name) for now, seen in sizes if now and seen.size)
    if changes and changes[-1][0] > _OTHER_SCALE * changes[0][0]:
        validation.warn(
            f"since the fit, {changes[-1][1]!r} has grown {changes[-1][0] / changes[0][0]:.3g} "
            f"times as much as {changes[0][1]!r}; is one of them on another scale?"
        )


def blender(blend: Blend, found: Sequence[Member], by: Sequence[Place]) -> Callable[[Rows], Floats]:
    """Return a function that checks and blends some rows. `by` holds the labels of any groups."""
    weights, groups = list(blend.weights.values()), blend.group_weights
    if by and not groups:
        raise ValueError("by= is for a blend that was fitted with it, and this one has no groups")
    # Match the columns to the fit's by name. One with another name keeps its place.
    if len(named := {folded(place.name): place for place in by}) == len(blend.by):
        by = [named.get(folded(name), place) for name, place in zip(blend.by, by, strict=True)]
    by_group = ByGroup(groups, weights, by, found, blend.classes) if groups else None

    def mean_of(rows: Rows) -> Floats:
        outputs = (read(member, rows[member.table], blend.classes) for member in found)
        total = by_group(rows) if by_group else weighted_sum(outputs, weights)
        if blend.members[0].output == "log1p":
            return np.expm1(total)
        # Rounding must not leave a probability above 1, which scoring functions refuse.
        return total.clip(0.0, 1.0) if blend.classes else total

    return mean_of
