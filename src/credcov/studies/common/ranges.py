"""Types of settings, whose ranges are checked before a run."""

from typing import Annotated

from annotated_types import Ge, Gt, Lt

type Count = Annotated[int, Ge(1)]
type Positive = Annotated[float, Gt(0)]
type NonNegative = Annotated[float, Ge(0)]
type Probability = Annotated[float, Gt(0), Lt(1)]
