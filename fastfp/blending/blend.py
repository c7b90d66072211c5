"""`Blend`: a weighted mean of named members, its file, and its use on new predictions."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Floats
from ..common.text import listing
from ..tables.new_predictions import Wanted
from ..tables.table import Request
from ..weighting.outputs import OUTPUTS
from ..weighting.task import TASKS, Task
from . import arguments, in_memory, storage
from .apply import Blender
from .groups import GroupWeights
from .member import Seen
from .report import Report

if TYPE_CHECKING:
    from ..weighting.settings import Settings
    from .table_source import TableSource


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
        The offered members' names and columns, against which new predictions are checked.
    by_column : bool
        Whether the members' files hold other predictions too, so that columns are found by name.
    by : tuple of str
        The columns that hold the labels of the groups, if they had names.
    group_weights : mapping or None
        With `by`, each group's weights: ``group_weights[label][member]``.
    disagreement : tuple or None
        How far apart a regression's members were in the fitted rows.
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
    disagreement: tuple[float, float] | None = field(default=None, compare=False, repr=False)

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
        if self.disagreement is not None:
            floor, most = self.disagreement
            validation.non_negative(floor, "disagreement")
            validation.positive(most, "disagreement")

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _blender(self) -> Blender:
        recorded = {seen.name: seen[1:3] for seen in self.seen}  # An older file has none.
        return Blender(
            [Wanted(m.name, m.output, m.position, *recorded.get(m.name, ())) for m in self.members],
            np.array([[member.weight] for member in self.members], np.float64),
            self.classes,
            self.n_offered,
            list(recorded),
            Request(target=self.target, id=self.key, by=self.by),
            self.by_column,
            self.group_weights,
            self.disagreement,
        )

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
        y : array-like of shape (rows,) or name
            The true values or classes, or their column in `predictions`. Rows pair up by a key, a
            pandas index or their position.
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
            local search, and no proof. "mse", "rmse", "rmsle", "mae", "logloss" and "auc" work too.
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
        from ..weighting.settings import Settings
        from .fit import source_of

        settings = Settings(
            metric, quantile, shrinkage, negative, diversity, max_members, costs, budget
        )
        settings = settings.checked(grouped=by is not None)
        if task is not None and task not in TASKS:
            raise ValueError(f"task must be one of {listing(TASKS)}, not {task!r}")
        request = arguments.as_request(id, ignore, members)._replace(
            task=task,
            positive=None if positive is None else str(positive),
            logits=validation.flag(logits, "logits"),
            metric=settings.metric_name,
            quantile=settings.quantile,
        )
        given = arguments.read_arguments(predictions, y, sample_weight, cv, by, request)
        return fit_blend(source_of(given, settings), settings)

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
                disagreement=_listed(saved.get("disagreement", [])) or None,
            )
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the blend as JSON. A failure leaves an older file whole."""
        saved: dict[str, Any] = {
            "task": self.task,
            "target": self.target,
            "id": self.id,
            "classes": self.classes,
            "n_offered": self.n_offered,
            "members": [member._asdict() for member in self.members],
        }
        optional = {
            "by_column": self.by_column,
            "seen": [seen._asdict() for seen in self.seen],
            "disagreement": self.disagreement,
        }
        if groups := self.group_weights:
            saved |= {
                "by": self.by,
                "groups": zip(groups.labels, groups.matrix.tolist(), strict=True),
            }
        storage.write_fields(path, saved | {key: value for key, value in optional.items() if value})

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
            Classes without names are in sorted order, as from ``predict_proba``. One row may
            be a vector, a pandas Series or a mapping of numbers, and gives one number.
        by : array-like of shape (rows,), name or list of names, optional
            Each row's group, if the blend has groups. By default, the fit's columns.
        members, ignore, id : name or list of names, optional
            As in `fit`. `members` overrules any doubt about the rows.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            Values, the probability of ``classes[1]``, or for multiclass that of every class.
        """
        return in_memory.blend(self._blender, predictions, by, id, ignore, members)

    def forecast(
        self, table: Any, *, alias: str = "Blend", by: Any = None, members: Any = None
    ) -> Any:
        """Blend a table of forecasts, with an interval for each level that its members have.

        Parameters
        ----------
        table : pandas or Polars DataFrame
            A column for each member, and any bounds as Nixtla names them: ``AutoETS-lo-80``.
        alias : str
            The name of the blend's column.
        by, members
            As in `apply`.

        Returns
        -------
        DataFrame
            The table's ids, dates and any target; then ``Blend``, ``Blend-lo-80``, ...
        """
        return in_memory.forecast(self._blender, table, alias, by, members)


def _listed(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise TypeError(f"{value!r:.40} is not a list")
    return tuple(value)


def fit_blend(source: "TableSource", settings: "Settings") -> Blend:
    """Fit a blend to any tables."""
    from .fit import fit_fields

    found = fit_fields(source, settings)
    return Blend(members=tuple(map(KeptMember._make, found.pop("members"))), **found)


def blender_of(blend: Blend) -> Blender:
    """Return what applies a blend to any tables."""
    return blend._blender  # noqa: SLF001
