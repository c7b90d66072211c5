"""XGBoost's `Booster` and estimators, by way of its JSON format."""

import copy
import json
import sys
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from . import losses
from .model import Boosted, Kept, Rounds

_LONGEST_PATIENCE = 200  # Rounds that early stopping is likely to go beyond the best.


def _curvature(objective: dict[str, Any]) -> losses.Curvature:
    name = objective["name"]
    if name.startswith("binary:") or name == "reg:logistic":  # Several scores are several labels.
        return losses.sigmoid
    if name.startswith("multi:"):
        return losses.softmax
    if name == "reg:tweedie":
        power = objective["tweedie_regression_param"]["tweedie_variance_power"]
        return partial(losses.tweedie, power=float(power))
    return losses.tweedie if name == "count:poisson" else losses.constant


def _root_alone(tree: dict[str, Any]) -> dict[str, Any]:
    lists = (name for name, value in tree.items() if isinstance(value, list))
    root = {name: tree[name][: 0 if name.startswith("categories") else 1] for name in lists}
    root |= {"left_children": [-1], "right_children": [-1], "split_type": [0]}
    return tree | root | {"tree_param": tree["tree_param"] | {"num_nodes": "1", "num_deleted": "0"}}


def _changed(tree: dict[str, Any], kept: Kept, place: int) -> dict[str, Any]:
    """Return a new tree. A leaf holds its value in the place of a split's condition."""
    tree = tree if kept.factor else _root_alone(tree)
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
        if kind["name"] != "gbtree" or "weight_drop" in kind | kind["model"]:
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
        self.scores = np.array(kind["model"]["tree_info"][: len(self._trees)], np.intp)
        self.curvature = _curvature(learner["objective"])

    def _margins(self, booster: Any, X: Any, rounds: tuple[int, int]) -> NDArray[Any]:
        """Predict with `booster` in the way that the model itself would."""
        if _is_matrix(X):
            return booster.predict(X, output_margin=True, iteration_range=rounds)
        if self.model is self._booster:
            return booster.inplace_predict(X, iteration_range=rounds, predict_type="margin")
        model = copy.copy(self.model)
        vars(model)["_Booster"] = booster
        return model.predict(X, output_margin=True, iteration_range=rounds)

    def raw(self, X: Any) -> NDArray[Any]:
        return self._margins(self._booster, X, self._rounds)

    @cached_property
    def _apart(self) -> Any:
        """A booster in which each tree has an output of its own.

        Asking for the leaves would take a `DMatrix`, which refuses rows that `predict` takes.
        """
        count = len(self._trees)
        sizes = {"num_class": "0", "num_target": str(count), "base_score": "0"}
        return self._booster_of(
            self._trees,
            count,
            learner_model_param=self._saved["learner"]["learner_model_param"] | sizes,
            objective={"name": "reg:squarederror", "reg_loss_param": {}},
        )

    def outputs(self, X: Any) -> Floats:
        if _is_matrix(X) and X.get_base_margin().size:  # It needs one for each output.
            X = X.slice(np.arange(X.num_row()))
            X.set_base_margin(np.zeros((X.num_row(), len(self._trees))))
        margins = self._margins(self._apart, X, (0, 1)).reshape(-1, len(self._trees))
        return np.ascontiguousarray(margins.T, np.float64)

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

    def _booster_of(self, trees: list[dict[str, Any]], width: int, **changes: Any) -> Any:
        """Return a booster like the model's, with these trees in rounds of `width`."""
        learner = self._saved["learner"]
        kind = learner["gradient_booster"]
        model = kind["model"] | {
            "trees": trees,
            "tree_info": list(range(width)) * (len(trees) // width),
            "iteration_indptr": list(range(0, len(trees) + 1, width)),
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        }
        notes = {k: v for k, v in learner["attributes"].items() if not k.startswith("best_")}
        changes |= {"gradient_booster": kind | {"model": model}, "attributes": notes}
        # XGBoost's reader does not undo the escapes of other characters than ASCII's.
        text = json.dumps(self._saved | {"learner": learner | changes}, ensure_ascii=False)
        booster = type(self._booster)(model_file=bytearray(text.encode()))
        settings = json.loads(self._booster.save_config())["learner"]["generic_param"]
        booster.set_param("nthread", settings["nthread"])
        return booster

    def rebuilt(self, rounds: Rounds) -> Any:
        kept = (tree for each in rounds for tree in each)
        trees = [_changed(self._trees[each.tree], each, k) for k, each in enumerate(kept)]
        booster = self._booster_of(trees, len(rounds[0]))
        if self.model is self._booster:
            return booster
        small = copy.deepcopy(self.model, {id(self._booster): booster})
        vars(small).pop("evals_result_", None)
        small.n_estimators = len(rounds)
        return small
