"""Where a band for the distribution function fails."""

from typing import Any

from credcov.core.sets import Band


def find_first_miss(result: Any, true_value: Any) -> dict[str, dict[str, float]]:
    """For each band, `first_miss`: the least point at which it misses, or else its last point."""
    scores = {}
    for name, band in result.items() if isinstance(result, dict) else ():
        if isinstance(band, Band):
            values = true_value(band.points) if callable(true_value) else true_value
            missed_points = band.points[(values < band.lower) | (values > band.upper)]
            scores[name] = {"first_miss": float(missed_points.min(initial=band.points.max()))}
    return scores
