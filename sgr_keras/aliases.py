"""Names for the types that Python cannot state exactly, so that a signature still says what is meant."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray

# A tensor of whichever backend Keras runs on, or a nest of them. The backends share no base class.
type Tensor = Any
# What a JSON or YAML parser gives: dicts, lists, text and numbers, whose shape the reader has yet to check.
type Json = Any
# A NumPy array, nested lists, or a SciPy sparse array.
type Matrix = ArrayLike | sparray
