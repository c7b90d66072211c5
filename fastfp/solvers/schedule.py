"""The settings of the paper's three algorithms: the length of each step, and where a run starts."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats, frozen
from ..kernels.paper.incremental import ALPHA, RADIUS
from ..kernels.paper.iterations import Settings
from ..result import Result
from .constraints import Limits


class Options(TypedDict, total=False):
    """The keywords that the three algorithms share. None asks for the default."""

    w0: ArrayLike | None
    resume: Result | None
    step: ArrayLike | Callable[[int], float] | None
    decay: float | None
    alpha: float | None
    radius: float | None
    max_iter: int | None
    step_tol: float | None
    history: bool
    callback: Callable[[int, Floats], object] | None


class Schedule(NamedTuple):
    """The steps, in the caller's units: a number and its decay, or else an array or a function."""

    step: Any
    decay: float | None

    def steps(self, first: int, last: int) -> Floats:
        """Return λ_n for n from `first` up to `last`."""
        if self.decay is not None:
            divisors = np.arange(first, last, dtype=np.float64)  # The only array that is made.
            divisors /= self.decay
            divisors += 1.0
            return np.divide(self.step, divisors, out=divisors)
        if not callable(self.step):
            return np.array(self.step[first:last])
        return np.array(
            [validation.non_negative(self.step(n), f"step({n})") for n in range(first, last)]
        )


def is_sequence(step: Any) -> bool:
    """Return whether `step` gives each iteration's own."""
    return callable(step) or np.ndim(step) > 0


def _decay(value: Any) -> float:
    return (
        math.inf
        if validation.number(value, "decay") == math.inf
        else validation.positive(value, "decay")
    )


def schedule_of(options: Options, default: Schedule) -> Schedule:
    """Check `step` and `decay`. Those of a run that is resumed take the place of the `default`."""
    step, decay, earlier = options.get("step"), options.get("decay"), options.get("resume")
    if step is None:
        step = default.step if earlier is None else earlier.step
    if not is_sequence(step):
        usual = getattr(earlier, "decay", None) or default.decay
        step = step if options.get("step") is None else validation.positive(step, "step")
        return Schedule(step, usual if decay is None else _decay(decay))
    if decay is not None:
        raise ValueError("decay is for a step that is one number, and not an array or a function")
    if callable(step):
        return Schedule(step, None)
    steps = validation.real_array(step, "step").astype(np.float64)
    if steps.ndim != 1 or not len(steps) or not 0 <= steps.min() <= steps.max() < math.inf:
        raise ValueError("step must hold a finite number, of 0 or more, for each iteration")
    return Schedule(frozen(steps), None)


def settings_of(limits: Limits, options: Options) -> Settings:
    """Check the other options, and return those that the kernels take."""
    alpha, radius, step_tol = ALPHA, RADIUS * limits.t1, 0.0
    for name, value in options.items():
        if name not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; the settings are {known}")
        if value is None:
            continue
        if name == "alpha":
            alpha = validation.fraction(value, name, allow_one=False)
        elif name == "callback" and not callable(value):
            raise TypeError(f"callback must be a function of n and w, not {value!r}")
        elif name == "step_tol":
            step_tol = validation.non_negative(value, name)
        elif name == "radius":
            radius = validation.positive(value, name)
            if radius < limits.t1:
                raise ValueError(f"radius must be at least t1={limits.t1:g}, not {radius:g}")
    return Settings(limits.t1, limits.t2, alpha, radius, step_tol)


def start_of(options: Options, n: int, origin: tuple[float, int]) -> tuple[Floats, int]:
    """Return the first iterate, and how many iterations led to it. `origin` is as in `Result`."""
    if (earlier := options.get("resume")) is None:
        return validation.start_weights(options.get("w0"), n), 0
    if not isinstance(earlier, Result):
        raise TypeError(f"resume must be a Result, not {type(earlier).__name__}")
    if options.get("w0") is not None:
        raise ValueError("give resume or w0, not both")
    if earlier.raw_weights is None or (earlier.decay is None and not is_sequence(earlier.step)):
        raise ValueError(
            "resume needs the result of whole iterations, as with max_iter or polish=False; to "
            "start from other weights, pass them as w0"
        )
    if len(earlier.raw_weights) != n:
        raise ValueError(f"resume has {len(earlier.raw_weights)} members, but X has {n}")
    if not np.allclose(earlier._origin, origin, atol=0):  # noqa: SLF001
        raise ValueError(
            "resume is from another algorithm or problem, whose steps do not suit this one; to "
            "start from its weights, pass them as w0"
        )
    return np.array(earlier.raw_weights), earlier.n_iter
