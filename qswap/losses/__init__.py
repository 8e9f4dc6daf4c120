"""The distances as losses that JAX can differentiate and compile.

Within this package states are columns, and `Any` is an array of JAX or of NumPy. `moments` and
`transport` need no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
