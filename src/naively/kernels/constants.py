"""Constants that a kernel's NumPy form shares with its compiled form."""

CLASS_BITS = 20
"""A (token, class) cell has the key `token << CLASS_BITS | class`."""
CLASS_MASK = (1 << CLASS_BITS) - 1
INTERCEPT_VARIANCE = 0.1
"""The prior variance of a linear SVM's intercept."""
VECTOR = 16
"""How many single-precision numbers a kernel works on at once."""
