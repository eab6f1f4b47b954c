"""A minimal library with the names that the array protocol uses of TensorFlow."""

import random as _random
from types import SimpleNamespace

import numpy as np

float32, float64, int64, bfloat16 = (
    SimpleNamespace(name=name) for name in ("float32", "float64", "int64", "bfloat16")
)
_generator = _random.SystemRandom()


def _set_seed(seed):
    global _generator
    _generator = _random.Random(seed)


random = SimpleNamespace(set_seed=_set_seed, uniform=lambda: _generator.random())


class Tensor:
    def __init__(self, values, dtype):
        self._values, self.dtype = values, dtype

    def __array__(self, dtype=None, copy=None):
        return self._values

    def __repr__(self):
        return f"Tensor({self._values}, {self.dtype.name})"

    def numpy(self):
        return self._values


def constant(values, dtype=float32):
    return Tensor(np.array(values, dtype.name.replace("bfloat16", "float32")), dtype)
