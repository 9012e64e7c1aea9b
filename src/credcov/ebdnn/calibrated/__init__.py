"""Regression with credible sets that need no inflation; docs/guide/regression.md has the steps."""

from .credible import BandKind, CalibratedFit
from .fitting import AblationOptions, fit_calibrated

__all__ = ["AblationOptions", "BandKind", "CalibratedFit", "fit_calibrated"]
