"""LightGBM's `Booster` and estimators, by way of its text format."""

import copy
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from .model import Boosted, Kept, Rounds, at_leaves

_END = "end of trees"


def _field(text: str, name: str) -> str:
    return found[1] if (found := re.search(f"(?m)^{name}=(.*)$", text)) else ""


def _changed(tree: str, kept: Kept) -> str:
    def line(found: re.Match[str]) -> str:
        return f"{found[1]}={' '.join(map(repr, kept.applied_to(found[2].split()).tolist()))}"

    return re.sub("(?m)^(leaf_value|internal_value)=(.*)$", line, tree)


class LightGBM(Boosted):
    """The text holds the trees up to the best round, and they take turns at the scores."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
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
        self.objective = _field(self._head, "objective")

    def raw(self, X: Any) -> NDArray[Any]:
        return self.model.predict(X, raw_score=True)

    def outputs(self, X: Any) -> Floats:
        leaves = self.model.predict(X, pred_leaf=True)
        return at_leaves(self._values, leaves.toarray() if hasattr(leaves, "toarray") else leaves)

    def count(self, X: Any) -> int:
        if hasattr(X, "construct"):
            raise TypeError("LightGBM cannot predict on a Dataset; pass the rows themselves")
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
