"""Do credible sets cover? Simulation studies of intervals, balls, bands and finite sets."""

lazy from credcov.analysis.interval import interval
lazy from credcov.analysis.regression.estimator import EBDNN
lazy from credcov.analysis.regression.result import regress
lazy from credcov.analysis.species.api import species
lazy from credcov.analysis.summarise import summarise
lazy from credcov.api.files import run
lazy from credcov.api.search import find_worst_case, solve_coverage
lazy from credcov.api.simulation import simulate
lazy from credcov.core.draws import Draws
lazy from credcov.core.errors import InputError, Unavailable
lazy from credcov.core.p_value import PValue
lazy from credcov.core.plugin import plugin
lazy from credcov.core.sets import Ball, Band, FiniteSet, Interval
lazy from credcov.report import style
lazy from credcov.report.result import StudyResult
lazy from credcov.report.tables import Table
lazy from credcov.storage.reading import load

__all__ = [
    "EBDNN",
    "Ball",
    "Band",
    "Draws",
    "FiniteSet",
    "InputError",
    "Interval",
    "PValue",
    "StudyResult",
    "Table",
    "Unavailable",
    "find_worst_case",
    "interval",
    "load",
    "plugin",
    "regress",
    "run",
    "simulate",
    "solve_coverage",
    "species",
    "style",
    "summarise",
]
