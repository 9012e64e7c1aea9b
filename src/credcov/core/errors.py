"""The errors that end a command with a message and no traceback."""


class InputError(ValueError):
    """A file, setting or argument is wrong. The message names it.

    Examples
    --------
    >>> import credcov
    >>> credcov.load("no such directory")
    Traceback (most recent call last):
    credcov.core.errors.InputError: no such directory holds no study's summary.csv
    """


class MismatchError(InputError):
    """A name or shape in a result does not match the true value or the method's sets."""


class Unavailable(RuntimeError):
    """This machine lacks something that a method needs, such as a GPU.

    Raising it stops the job and caches no failure, where other exceptions fail one replicate.

    Examples
    --------
    >>> import shutil
    >>> def fit_in_r(data):
    ...     if shutil.which("Rscript") is None:
    ...         raise Unavailable("Rscript is not on PATH")
    """
