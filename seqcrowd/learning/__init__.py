"""Predictors learnt from crowds."""
