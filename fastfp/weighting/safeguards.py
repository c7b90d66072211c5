"""Judging the members, and their blend, by their numbers. docs/files.md states the rules.

The evidence is each member's squared error on all rows, and an even sample of the rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..common.arrays import Flags, Floats
from .residuals import Sums
from .settings import Settings
from .source import Doubt, Kind, Sample, Source

_LEAST_ROWS, _LEAST_PAIRED_ROWS = 10, 100  # Fewer are no evidence.
_REPRODUCES = 1e-6  # Of a constant's squared error, and of 100 times a typical member's.
_FEW_MISSES, _MANY_MISSES, _OTHERS_ERR = 3, 20, 0.1  # The last is of a constant's squared error.
_FAR_AHEAD = 1000.0  # Times less squared error than the next best member.
_BIASED, _TOO_LARGE = 0.8, 10.0  # Of the mean of |y|.
_OFTEN_ZERO = 1 / 3  # Of the targets. A forecast of such amounts may well be 0, or twice the mean.
_SLOPE, _RELATED = 0.75, 3.5  # The latter in standard errors.
_RATIO = "it has {:.3g} times the error of a constant"
_SURE = 4.0  # Standard errors.
_FAR, _OFTEN, _AS_LARGE, _NEARLY_ALL = 2.0, 0.25, 0.7, 0.9  # See `_unpredicted`.


def are_wild(errors: Floats, present: Flags, factor: float) -> Flags:
    """Mark squared errors over `factor` times the median of those `present`, on the last axis.

    Such a member has diverged, or holds a fill value. Even a weight of 1e-8 would let it through.
    """
    erring = present & (errors > 0)
    middle = np.maximum(erring.sum(axis=-1, keepdims=True) - 1, 0) // 2
    typical = np.take_along_axis(np.sort(np.where(erring, errors, np.inf)), middle, -1)
    # Where a member is exact, as on a run of zeros, honest errors differ far more.
    exact = (present & ~erring).any(axis=-1, keepdims=True)
    return errors / np.where(exact, factor**2, factor) > typical


def times_constant(predictions: Floats, sample: Sample) -> Floats:
    """Return the squared error of each member, on the first axis, over the best constant's."""
    errors = (predictions - sample.targets).reshape(len(predictions), -1)
    with np.errstate(all="ignore"):
        return np.vecdot(errors, errors) / (len(sample.targets) * sample.constant_error or np.nan)


def _off_scale(predictions: Floats, sample: Sample, settings: Settings) -> Iterator[Doubt]:
    """Find values that a constant beats, and that are mostly far to one side, or huge."""
    y, rows, ratios = sample.targets, len(sample.targets), times_constant(predictions, sample)
    lopsided = settings.quantile != 0.5 or callable(settings.metric)
    size, may_lean = np.abs(y).mean(), lopsided or np.mean(y == 0) > _OFTEN_ZERO
    for j in np.flatnonzero(ratios > 1):
        errors = predictions[j] - y
        far = np.sign(bias := errors.mean()) * errors > _BIASED / 2 * np.abs(y)
        biased = abs(bias) > _BIASED * size and 2 * far.sum() - rows > 3 * math.sqrt(rows)
        if (biased and not may_lean) or np.mean(np.abs(predictions[j]) > _TOO_LARGE * size) > 0.5:
            yield Doubt(j, f"is not on the target's scale: {_RATIO.format(ratios[j])}", Kind.SCALE)


def _centred(values: Floats, axis: int) -> Floats:
    return (values - values.mean(axis=axis, keepdims=True)).reshape(*values.shape[:axis], -1)


def _backward(source: Source, sums: Sums) -> Iterator[Doubt]:
    """Find members that fall as the class rises, and that a blind guess beats.

    Either alone may be honest: a mean that is fitted out of fold falls, and a shifted score loses.
    """
    sample, (rows, *_) = sums.sample, sums.sample.targets.shape
    suspects = np.flatnonzero((sums.agreement < 0) | source.unscaled)
    if not len(suspects):
        return
    x, y = _centred(sample.predictions[suspects], 1), _centred(sample.targets, 0)
    correlations = x @ y / np.sqrt(np.vecdot(x, x) * (y @ y))
    # Leaving out one row at a time makes a constant fall with certainty, but hardly at all.
    moves = np.vecdot(x, x) > 4 * (y @ y) / rows**2
    for j, z in zip(suspects[moves], correlations[moves] * math.sqrt(rows), strict=True):
        if z < -_SURE / 2:
            yield Doubt(
                j, "predicted worse than chance", Kind.BACKWARD if z < -_SURE else Kind.WEAK
            )


def _completing(sums: Sums, tolerance: float) -> Iterator[tuple[int, int]]:
    """Yield each member that gives the target when added to a better one, or subtracted from it."""
    errors, total = sums.member_errors, sums.baseline_error
    with_y = sums.agreement - total  # x_i ± x_j - y = e_i ± x_j, so those two have equal norms.
    squares, order = errors + 2 * with_y + total, errors.argsort()
    slack = 2 * np.sqrt(np.abs(squares) * tolerance) + tolerance
    first, last = (errors[order].searchsorted(squares + side) for side in (-slack, slack))
    for j in np.flatnonzero(first < last).tolist():
        for i in order[first[j] : last[j]]:
            product = sums.total.unscaled(sums.total.gram[i, j]) + with_y[i]
            if (
                i != j
                and errors[i] + squares[j] - 2 * abs(product) <= tolerance < errors[i] <= errors[j]
            ):
                yield j, i


def _leaks(source: Source, sums: Sums) -> Iterator[Doubt]:
    """Find members that give the target away."""
    errors, weight, values = sums.member_errors, sums.weight_of(None), not source.task.classes
    constant = weight * sums.sample.constant_error
    tolerance = _REPRODUCES * min(constant, 100 * float(np.median(errors))) * values
    # A classifier may get all rows right by luck, where another misses only a few. A miss costs 1
    # with two classes, and 2 with more.
    miss = 0.0 if values else min(source.task.width, 2) * weight / sums.rows
    imperfect, best = errors[errors > tolerance], int(errors.argmin())
    if len(imperfect) and imperfect.min() > _FEW_MISSES * miss:
        sure = (
            imperfect.min() > max(_MANY_MISSES * miss, _OTHERS_ERR * constant) and sums.rows >= 30
        )
        for j in np.flatnonzero(errors <= tolerance).tolist():
            yield Doubt(
                j, "has no error, as a copy of the target has", Kind.COPY if sure else Kind.LEAK
            )
    ranked = values and len(errors) > 2 and not source.groups  # One group may swamp the rest.
    if ranked and _FAR_AHEAD * errors[best] < np.partition(errors, 1)[1]:
        yield Doubt(
            best, "has far less error than any other, as if it had seen the target", Kind.LEAK
        )
    for j, i in _completing(sums, tolerance) if values and not source.baseline else ():
        yield Doubt(j, f"gives the target exactly, together with {source.name(i)}", Kind.LEAK)


def _unpredicted(source: Source, sample: Sample) -> Iterator[Doubt]:
    """Find rows that no fold predicted and that were left at 0, as in an array from `np.zeros`.

    A true prediction of 0 comes with small targets, or is as near them as the others are.
    """
    y, zeros = sample.targets, sample.predictions == 0
    for j in np.flatnonzero(zeros.sum(axis=1) >= _LEAST_ROWS) if zeros.any() else ():
        zero, values = zeros[j], sample.predictions[j]
        # Zeros are usual in counts, and in forecasts of amounts that are often zero.
        usual = 2 * np.sum(y == 0) > zero.sum()
        if source.task.classes:  # So are those of a probability, unless in runs or shared.
            in_runs = np.sum(zero[1:] & zero[:-1]) > _NEARLY_ALL * zero.sum()
            usual = not (in_runs or (len(zeros) > 1 and zeros[:, zero].all()))
        if usual or np.all(values == np.rint(values)):
            continue
        errors = np.abs(values - y)
        typical = np.hypot.reduce(errors[~zero]) / math.sqrt(np.sum(~zero))
        as_large = np.abs(y[zero]).mean() > _AS_LARGE * np.abs(y).mean()
        if as_large and np.mean(errors[zero] > _FAR * typical) > _OFTEN:
            reason = f"is exactly zero in {zero.mean():.0%} of the rows, where the target is not"
            yield Doubt(j, reason, Kind.ZEROS)


@np.errstate(all="ignore")
def of_members(source: Source, sums: Sums, settings: Settings) -> list[Doubt]:
    """Return what speaks against each member, unless the source overrules it."""
    sample, doubts = sums.sample, source.doubts(sums.sample)
    if source.task.classes:
        doubts += _backward(source, sums)
    if len(sample.targets) >= _LEAST_ROWS:
        doubts += _leaks(source, sums)
        if source.task.width == 1 and not source.groups:  # A whole series may well be zeros.
            doubts += _unpredicted(source, sample)
        if not source.task.classes:
            doubts += _off_scale(sample.predictions, sample, settings)
    return [doubt for doubt in doubts if not source.overrules(doubt)]


@np.errstate(all="ignore")
def of_blend(source: Source, sample: Sample, weights: Floats, settings: Settings) -> list[Doubt]:
    """Return what speaks against the blend, given its `Weights.of_rows` for the sample."""
    departures, rows = sample.predictions - source.baseline, len(sample.targets)
    blend = source.baseline + np.einsum("mj,jm...->m...", weights, departures)
    ratio = times_constant(blend[None], sample)[0]
    if rows < _LEAST_ROWS or source.unscaled or not ratio > 1:
        return []
    for doubt in () if source.task.classes else _off_scale(blend[None], sample, settings):
        return [doubt._replace(member=None)]
    if _is_unrelated(blend, sample, source.task.chance):
        return [Doubt(None, f"is unrelated to the target: {_RATIO.format(ratio)}", Kind.UNRELATED)]
    return []


def _is_unrelated(blend: Floats, sample: Sample, chance: float) -> bool:
    """Return whether y surely rises too little with the blend, and does not surely rise at all."""
    y, rows, slope, hopeless = sample.targets, len(blend), _SLOPE, False
    if chance:  # A model that balances rare classes overstates them, and so has less slope.
        mean = blend.mean(axis=0)
        slope *= min(sample.constant_error / np.sum(mean * (1 - mean)), 1.0)
        blind_error = chance * (1 - chance)
        hopeless = float(np.mean((blend - y) ** 2)) > 2 * blind_error
    x, y = _centred(blend, 0), _centred(y, 0)
    noise = math.sqrt((x @ x) * (y @ y) / rows)
    flat = rows >= _LEAST_PAIRED_ROWS and x @ y < slope * (x @ x) - 3 * noise
    if not chance:  # Outliers must not hide a relation.
        x, y = (_centred(np.clip(each, *np.quantile(each, [0.2, 0.8])), 0) for each in (x, y))
    related = x @ y > _RELATED * math.sqrt((x @ x) * (y @ y) / len(y))
    return bool((flat or hopeless) and not related and y.any())
