"""What tells each framework of a forward and backward pair.

An adapter has ``apply(pair, *arguments)``. A `Pair` knows of arrays only.
"""

from collections.abc import Callable, Sequence
from typing import Any

from geomstats_warped.numerics.rows import Array

#: Takes a cotangent and the positions of some arguments; gives the gradient by each of those.
type Pullback = Callable[[Array, Sequence[int]], list[Array]]
#: Takes the arguments, and gives the result with its pullback.
type Pair = Callable[..., tuple[Any, Pullback]]

ONCE = "geomstats_warped has first derivatives in reverse mode only, and no second derivatives."
