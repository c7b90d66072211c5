"""LightGBM's `Booster` and estimators, by way of its text format."""

import copy
import os
import re
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from . import losses
from .model import Boosted, Kept, Rounds

_END = "end of trees"


def _field(text: str, name: str) -> str:
    return found[1] if (found := re.search(f"(?m)^{name}=(.*)$", text)) else ""


def _curvature(objective: str, parameters: str) -> losses.Curvature:
    """`objective` is the loss's name and its settings, as in "binary sigmoid:1"."""
    name, *settings = objective.split() or ["custom"]
    if name in ("binary", "multiclassova", "cross_entropy", "cross_entropy_lambda"):
        slope = dict(setting.split(":") for setting in settings).get("sigmoid", 1)
        return partial(losses.sigmoid, slope=float(slope))
    if name == "tweedie":
        power = re.search(r"\[tweedie_variance_power: (.*)\]", parameters)
        return partial(losses.tweedie, power=float(power[1]) if power else 1.5)
    return {"multiclass": losses.softmax, "poisson": losses.tweedie}.get(name, losses.constant)


def _leaf(tree: str, value: float) -> str:
    """Return a tree of one leaf, which holds all the rows of this one."""
    rows = sum(map(int, _field(tree, "leaf_count").split()))
    own = {"num_leaves": 1, "num_cat": 0, "leaf_value": value, "leaf_count": rows}
    own |= {"is_linear": 0, "shrinkage": 1}
    return "\n".join(f"{name}={own.get(name, '')}" for name in re.findall(r"(?m)^(\w+)=", tree))


def _changed(tree: str, kept: Kept) -> str:
    if not kept.factor:
        return _leaf(tree, kept.shift)

    def line(found: re.Match[str]) -> str:
        return f"{found[1]}={' '.join(map(repr, kept.applied_to(found[2].split()).tolist()))}"

    return re.sub("(?m)^(leaf_value|internal_value)=(.*)$", line, tree)


class LightGBM(Boosted):
    """The text holds the trees up to the best round, and they take turns at the scores."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if hasattr(model, "boosters"):
            raise TypeError("a CVBooster has a model for each fold; pass one of its .boosters")
        self._booster = model if hasattr(model, "model_to_string") else model.booster_
        trees, _, self._tail = self._booster.model_to_string().partition(f"\n{_END}\n")
        self._head, *self._trees = re.split(r"(?m)^Tree=\d+\n", trees)
        if any(_field(tree, "is_linear") == "1" for tree in self._trees):
            raise ValueError(
                "this model has linear_tree=True, and linear leaves cannot be rescaled"
            )
        if re.search("(?m)^average_output$", self._head):
            raise ValueError("this model has boosting='rf', so it is a mean of trees, and no sum")
        self._values = [np.array(_field(tree, "leaf_value").split(), float) for tree in self._trees]
        self.scores = np.arange(len(self._trees)) % int(
            _field(self._head, "num_tree_per_iteration")
        )
        self.curvature = _curvature(_field(self._head, "objective"), self._tail)

    def raw(self, X: Any) -> NDArray[Any]:
        return self.model.predict(X, raw_score=True)

    def outputs(self, X: Any) -> Floats:
        leaves = self.model.predict(X, pred_leaf=True)
        leaves = leaves.toarray() if hasattr(leaves, "toarray") else leaves
        by_tree = np.ascontiguousarray(leaves.reshape(-1, len(self._values)).T, np.int32)
        return np.array([own.take(at) for own, at in zip(self._values, by_tree, strict=True)])

    def count(self, X: Any) -> int:
        if hasattr(X, "construct"):
            raise TypeError("LightGBM cannot predict on a Dataset; pass the rows themselves")
        if isinstance(X, str | os.PathLike):
            raise TypeError("X is the name of a file; read it, and pass the rows themselves")
        return super().count(X)

    def rebuilt(self, rounds: Rounds) -> Any:
        trees = (_changed(self._trees[kept.tree], kept) for each in rounds for kept in each)
        head = re.sub("(?m)^tree_sizes=.*\n", "", self._head)  # They only speed up loading.
        body = "".join(f"Tree={k}\n{tree.strip()}\n\n\n" for k, tree in enumerate(trees))
        booster = type(self._booster)(model_str=f"{head}{body}{_END}\n{self._tail}")
        if self.model is self._booster:
            return booster
        small = copy.deepcopy(self.model, {id(self._booster): booster})
        vars(small).update(_best_iteration=0, _best_score={}, _evals_result={})
        return small.set_params(n_estimators=len(rounds))
