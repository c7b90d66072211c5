"""The scikit-learn estimators. Their members' out-of-sample predictions are a blending source."""
