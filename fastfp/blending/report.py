"""`Report`: what is said about a fitted blend."""

from typing import Any

from ..common.text import listing
from .metrics import metric_named

_MOST_NAMES = 50  # In a line of the text. The dict has them all.


class Report(dict[str, Any]):
    """The figures that ``fastfp fit --json`` prints. As text, it is what ``fastfp fit`` prints."""

    def __repr__(self) -> str:
        classes, errors, weights = self["classes"], self[self["metric"]], self["weights"]
        detail = f" (classes {listing(classes)})" if classes else ""
        if len(classes) == 2:
            detail = f" (probability of {classes[1]!r}, against {classes[0]!r})"
        key_names = [self["id"]] if isinstance(self["id"], str) else self["id"]
        pairing = "by position" if key_names is None else f"by {listing(key_names)}"
        left_out: dict[str, dict[str, None]] = {}
        for entry in self["left_out"]:
            left_out.setdefault(entry["reason"], {})[entry["column"]] = None
        label, key = f"blend, {self['folds']}-fold cross-validated", "cross_validated"
        if not self["folds"]:
            label, key = "blend, on the fitted rows", "fitted"
        scores = {
            label: errors[key],
            f"best member ({self['best_member']})": errors["best_member"],
            "plain mean": errors["plain_mean"],
        }
        quantile = "" if self["quantile"] is None else f" at the quantile {self['quantile']:g}"
        width = max(map(len, [*weights, *scores]))
        return "\n".join(
            [
                f"Task: {self['task']}{detail}",
                *([] if self["target"] is None else [f"Target: {self['target']!r}"]),
                f"Rows: {self['rows']:,}, aligned {pairing}",
                f"Members: {listing(self['members'], _MOST_NAMES)}",
                *(f"Left out: {listing(c, _MOST_NAMES)} ({why})" for why, c in left_out.items()),
                f"\nKept {len(weights)} of {self['n_offered']} members:",
                *(f"  {name:{width}}  {weight:.6f}" for name, weight in weights.items()),
                *self._proof(),
                f"\n{metric_named(self['metric']).title}{quantile}:",
                *(
                    f"  {name:{width}}  {'too few rows' if score is None else f'{score:.6g}'}"
                    for name, score in scores.items()
                ),
            ]
        )

    def _proof(self) -> list[str]:
        """Return the lines that say what is proved."""
        if self["gap"] is None:
            return ["Found by a local search, with no proof"]
        lines = [f"Gap to the best weights for these members: {self['gap']:.1e} ({self['status']})"]
        if self["subset_gap"] == 0:
            lines.append("Choice of members: proved the best within the cap")
        elif self["subset_gap"] is not None:
            lines.append(
                f"Choice of members: not proved; another could gain up to {self['subset_gap']:.2g}"
            )
        return lines
