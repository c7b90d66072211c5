"""XGBoost's `Booster` and estimators, by way of its JSON format."""

import copy
import json
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from .model import Boosted, Kept, Rounds, at_leaves

_LONGEST_PATIENCE = 200  # Rounds that early stopping is likely to go beyond the best.


def _changed(tree: dict[str, Any], kept: Kept, place: int) -> dict[str, Any]:
    """Return a new tree. A leaf holds its value in the place of a split's condition."""
    conditions, leaves = tree["split_conditions"], np.array(tree["left_children"]) < 0
    return tree | {
        "id": place,
        "split_conditions": np.where(leaves, kept.applied_to(conditions), conditions).tolist(),
        "base_weights": kept.applied_to(tree["base_weights"]).tolist(),
    }


def _is_matrix(X: Any) -> bool:
    return isinstance(X, sys.modules["xgboost"].DMatrix)


class XGBoost(Boosted):
    """Trees after the best round are left out, for a `Booster` too."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._booster = model if hasattr(model, "save_raw") else model.get_booster()
        self._saved = json.loads(self._booster.save_raw("json"))
        learner = self._saved["learner"]
        kind = learner["gradient_booster"]
        if kind["name"] != "gbtree" or "weight_drop" in kind:
            name = kind["name"].replace("gbtree", "dart")
            raise ValueError(f"this model has booster={name!r}; only 'gbtree' is a sum of trees")
        ends, best = kind["model"]["iteration_indptr"], learner["attributes"].get("best_iteration")
        self._rounds = 0, len(ends) - 1 if best is None else min(int(best) + 1, len(ends) - 1)
        if model is self._booster and len(ends) > _LONGEST_PATIENCE + 3 * (stop := self._rounds[1]):
            raise ValueError(
                f"this Booster's best_iteration is {best}, but it has {len(ends) - 1} rounds, as "
                f"if it was trained further. Pass booster[:{stop}], or for all rounds first call "
                "booster.set_attr(best_iteration=None)"
            )
        self._trees = kind["model"]["trees"][: ends[self._rounds[1]]]
        if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in self._trees):
            raise ValueError("this model has multi_strategy='multi_output_tree', or vector leaves")
        self._values = [np.array(tree["split_conditions"]) for tree in self._trees]
        self.scores = np.array(kind["model"]["tree_info"][: len(self._trees)], np.intp)
        self.objective = learner["objective"]["name"]

    def _predict(self, X: Any, **options: bool) -> NDArray[Any]:
        if not _is_matrix(X):
            names = ("missing", "feature_types") if self.model is not self._booster else ()
            own = {name: getattr(self.model, name) for name in names}
            X = sys.modules["xgboost"].DMatrix(X, enable_categorical=True, **own)
        return self._booster.predict(X, iteration_range=self._rounds, **options)

    def raw(self, X: Any) -> NDArray[Any]:
        return self._predict(X, output_margin=True)

    def outputs(self, X: Any) -> Floats:
        return at_leaves(self._values, self._predict(X, pred_leaf=True))

    def count(self, X: Any) -> int:
        return X.num_row() if _is_matrix(X) else super().count(X)

    def take(self, X: Any, rows: NDArray[np.intp]) -> Any:
        if not _is_matrix(X):
            return super().take(X, rows)
        if type(X) is not sys.modules["xgboost"].DMatrix:
            raise TypeError(
                f"a {type(X).__name__} cannot be read in parts; pass the rows themselves"
            )
        return X.slice(rows)

    def rebuilt(self, rounds: Rounds) -> Any:
        kept, width = [tree for each in rounds for tree in each], len(rounds[0])
        learner = self._saved["learner"]
        kind = learner["gradient_booster"]
        model = kind["model"] | {
            "trees": [_changed(self._trees[each.tree], each, k) for k, each in enumerate(kept)],
            "tree_info": list(range(width)) * len(rounds),
            "iteration_indptr": list(range(0, len(kept) + 1, width)),
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(kept))},
        }
        notes = {k: v for k, v in learner["attributes"].items() if not k.startswith("best_")}
        learner = learner | {"gradient_booster": kind | {"model": model}, "attributes": notes}
        booster = type(self._booster)()
        booster.load_model(bytearray(json.dumps(self._saved | {"learner": learner}).encode()))
        if self.model is self._booster:
            return booster
        small = copy.deepcopy(self.model, {id(self._booster): booster})
        vars(small).pop("evals_result_", None)
        small.n_estimators = len(rounds)
        return small
