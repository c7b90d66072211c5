"""`Report`: what is said about a fitted blend."""

from typing import Any

from ..common.text import listing
from ..weighting.metrics import metric_named

_MOST_NAMES = 50  # In a line of the text. The dict has them all.
_WINS = "The blend is better than the plain mean in {:.0%} of the groups."
_BLANK = "Rows left out: {:,} (no target, or no prediction at all)"
_COVERS = "The blend is at or above {:.1%} of the targets."


class Report(dict[str, Any]):
    """The figures that ``fastfp fit --json`` prints. As text, it is what ``fastfp fit`` prints."""

    def __repr__(self) -> str:
        classes, weights = self["classes"], self["weights"]
        detail = f" (classes {listing(classes)})" if classes else ""
        if len(classes) == 2:
            detail = f" (probability of {classes[1]!r}, against {classes[0]!r})"
        key_names = [self["id"]] if isinstance(self["id"], str) else self["id"]
        pairing = "by position" if key_names is None else f"by {listing(key_names)}"
        left_out: dict[str, dict[str, None]] = {}
        for entry in self["left_out"]:
            left_out.setdefault(entry["reason"], {})[entry["column"]] = None
        scores, groups = self._scores(), self.get("groups")  # An older report has no groups.
        quantile = "" if self["quantile"] is None else f" at the quantile {self['quantile']:g}"
        shared = " in the shared weights" * bool(groups)
        scale = ", over that of each group's average member" * bool(groups)
        width = max(map(len, [*weights, *scores]))
        return "\n".join(
            [
                f"Task: {self['task']}{detail}",
                *([] if self["target"] is None else [f"Target: {self['target']!r}"]),
                f"Rows: {self['rows']:,}, aligned {pairing}",
                *([_BLANK.format(self["rows_left_out"])] if self.get("rows_left_out") else []),
                f"Members: {listing(self['members'], _MOST_NAMES)}",
                *(f"Left out: {listing(c, _MOST_NAMES)} ({why})" for why, c in left_out.items()),
                *self._groups(),
                f"\nKept {len(weights)} of {self['n_offered']} members{shared}:",
                *(f"  {name:{width}}  {weight:.6f}" for name, weight in weights.items()),
                *self._proof(),
                f"\n{metric_named(self['metric']).title}{quantile}{scale}:",
                *(
                    f"  {name:{width}}  {'too few rows' if score is None else f'{score:.6g}'}"
                    for name, score in scores.items()
                ),
                *([] if self.get("coverage") is None else [_COVERS.format(self["coverage"])]),
                *([_WINS.format(groups["better_than_plain_mean"])] if groups else []),
            ]
        )

    def _scores(self) -> dict[str, float | None]:
        """Return the scores to print, by their labels."""
        scores, label = self[self["metric"]], f"blend, {self['folds']}-fold cross-validated"
        label = (
            "blend, on each group's later rows"
            if self.get("groups") and self["folds"] == 1
            else label
        )
        # A report from 0.1.0 lacks "shrinkage", and chose its best member on all rows.
        honest = scores["cross_validated"] is not None and "shrinkage" in self
        chosen = "chosen without those rows" * honest
        labels = (
            {"cross_validated": label} if self["folds"] else {"fitted": "blend, on the fitted rows"}
        )
        labels |= {
            "with_shrinkage": 'the same with shrinkage "auto"',
            "without_shrinkage": "the same without shrinkage",
            "shared": "the shared weights alone",
            "best_member": f"best member ({chosen or self['best_member']})",
            "plain_mean": "plain mean",
        }
        return {label: scores[key] for key, label in labels.items() if key in scores}

    def _groups(self) -> list[str]:
        if not (groups := self.get("groups")):
            return []
        by, lacking = f" by {listing(self['by'])}" * bool(self["by"]), groups["lacking_a_member"]
        return [
            f"Groups: {groups['count']:,}{by}"
            + f", of which {lacking:,} lack a member" * bool(lacking)
        ]

    def _proof(self) -> list[str]:
        """Return the lines that say what is proved."""
        if self["gap"] is None:
            return ["Found by a local search, with no proof"]
        best = "penalised weights" if self.get("shrinkage") else "weights"
        best += " in any group" if self.get("groups") else " for these members"
        lines = [f"Gap to the best {best}: {self['gap']:.1e} ({self['status']})"]
        if self["subset_gap"] == 0:
            lines.append("Choice of members: proved the best within the cap")
        elif self["subset_gap"] is not None:
            lines.append(
                f"Choice of members: not proved; another could gain up to {self['subset_gap']:.2g}"
            )
        return lines
