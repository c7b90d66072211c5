"""From members' out-of-sample predictions to weights. It knows no tables and no scikit-learn.

`Blend.fit`, the command line and the estimators each supply a `source.Source`. `fit.read_source`
reads it once, `fit.fit_weights` weights the members and applies the safeguards, and `validation`
scores the result.
"""
