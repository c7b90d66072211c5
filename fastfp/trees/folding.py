"""Folding weights into trees, so that their plain mean is the weighted one."""

from collections.abc import Sequence

import numpy as np

from ..common.arrays import Floats


def fold_values(values: Sequence[Floats], weights: Floats, offset: float) -> list[Floats]:
    """Return node values whose plain mean over the trees is ``Σ w_j v_j + offset``."""
    return [len(weights) * w * v + offset for v, w in zip(values, weights, strict=True)]


def fold_probabilities(values: Sequence[Floats], weights: Floats) -> list[Floats]:
    """Return node values, (nodes, classes), whose plain mean is the weighted mean.

    skl2onnx and SHAP rescale each node to sum to 1, which would undo a weight. So the first class
    takes what the others leave of 1, even if that is negative. It must be the first class alone:
    with two classes ONNX Runtime reads only the second, and as a probability only if it is never
    negative.

    All values lie on a grid on which sums over the trees are exact. The mean then stays within
    [0, 1], where rounding could give a -1e-16 that `log_loss` refuses.
    """
    count = len(weights)
    unit = 2.0 ** (50 - count.bit_length())
    scales = np.floor(weights / weights.sum() * count * unit)
    scales[scales.argmax()] += count * unit - scales.sum()
    folded = [np.floor(v * scale) / unit for v, scale in zip(values, scales, strict=True)]
    for v in folded:
        v[:, 0] = 1 - v[:, 1:].sum(axis=1)
    return folded
