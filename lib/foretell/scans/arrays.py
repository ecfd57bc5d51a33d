"""Names for the arrays that the scans pipeline passes around."""

import numpy as np
from numpy.typing import NDArray

from foretell.arrays import Flags, Floats, Integers

__all__ = ["Flags", "Floats", "Integers", "Pixels"]

Pixels = NDArray[np.uint8]
