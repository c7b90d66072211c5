"""The default member."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC


class BaggedSVC(SVC):
    """An SVC for bootstrap samples, which may lack classes or hold only one.

    Bagging passes its sample as weights, and libsvm mishandles a class whose weights are all 0.
    """

    def fit(self, X: Any, y: NDArray[Any], sample_weight: NDArray[Any] | None = None) -> Self:
        """Fit on the rows that have weight."""
        if sample_weight is not None:
            drawn = np.flatnonzero(sample_weight)
            X, y, sample_weight = X[drawn], y[drawn], sample_weight[drawn]
        self.classes_ = np.unique(y)
        return super().fit(X, y, sample_weight) if len(self.classes_) > 1 else self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the predicted classes."""
        return super().predict(X) if len(self.classes_) > 1 else self.classes_.repeat(X.shape[0])

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the margins; a member that knows one class has none to give."""
        if len(self.classes_) > 1:
            return super().decision_function(X)
        return np.zeros((X.shape[0], 1))
