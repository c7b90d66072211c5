"""AutoGluon's greedy ensemble selection, run in an environment of its own."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

RMSE = "root_mean_squared_error"  # Chooses as mean_squared_error does, by faster code.


class AutoGluon:
    """The other end of `greedy_worker.py`."""

    def __init__(self, worker: subprocess.Popen[str], folder: Path) -> None:
        self.worker, self.job = worker, folder / "job.npz"

    def select(
        self,
        outputs: np.ndarray,
        labels: np.ndarray,
        steps: int,
        metric: str = RMSE,
        quantile: float = 0.5,
    ) -> tuple[np.ndarray, float]:
        np.savez(
            self.job, outputs=outputs, labels=labels, metric=metric, steps=steps, quantile=quantile
        )
        print(self.job, file=self.worker.stdin, flush=True)
        answer = self.worker.stdout.readline()
        if not answer:
            raise SystemExit("the AutoGluon worker failed; is autogluon-core in that environment?")
        weights, seconds = json.loads(answer)
        return np.array(weights), seconds


@contextmanager
def autogluon(python: str | None) -> Iterator[AutoGluon | None]:
    """Run AutoGluon under that interpreter, if there is one."""
    if python is None:
        yield None
        return
    command = [python, str(Path(__file__).with_name("greedy_worker.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, **pipes) as worker:
        yield AutoGluon(worker, Path(folder))
