"""The result of a hypothesis test."""

from numpy.typing import ArrayLike

from credcov.core.numbers import Scalar, convert_to_floats, get_labels


class PValue:
    """The p-value of a test, which rejects at each level where ``p <= 1 - level``.

    The rejection rate is the type I error where the true value equals `null`, and the power
    elsewhere. One call of the method serves every level.

    Parameters
    ----------
    p : float or array_like
        In [0, 1]. An array has the shape of the parameter under whose name it is returned.
    null : float or array_like, optional
        The parameter's value under the null hypothesis.
    **extras : scalar
        Further outputs, each of which becomes a column.

    Examples
    --------
    >>> PValue(0.03, null=0)
    PValue(0.03, null=0.0)
    """

    __slots__ = ("extras", "labels", "null", "p")

    def __init__(self, p: ArrayLike, null: ArrayLike | None = None, **extras: Scalar) -> None:
        self.p = convert_to_floats(p)
        self.labels = None if type(self.p) is float else get_labels(p)
        self.null = None if null is None else convert_to_floats(null)
        self.extras = extras

    def __repr__(self) -> str:
        return f"PValue({self.p}, null={self.null})"
