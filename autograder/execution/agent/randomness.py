"""Make unseeded randomness the same on every run."""

import contextlib
import os
import random
import struct
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from typing import Any

_SEED = 20_240_229
_entropy = random.Random()
_fork_count = 0
#: These libraries draw their seeds from the operating system. JAX has no global generator.
_LIBRARY_SEEDERS: dict[str, Callable[[Any, int], object]] = {
    "torch": lambda torch, seed: torch.default_generator.manual_seed(seed),
    "tensorflow": lambda tensorflow, seed: tensorflow.random.set_seed(seed),
    "polars": lambda polars, seed: polars.set_random_seed(seed),
}
#: The latest argument of `seed_libraries`.
_library_seed: int | None = None
#: PyTorch's generator state begins with its seed, its count of unread words, a flag and an index.
_TORCH_STATE_HEADER = struct.Struct("=QiiQ")
_TORCH_STATE_WORD_COUNT = 624


def install_fixed_entropy() -> None:
    """Make every generator that is created without a seed draw its seed from a fixed stream."""
    # NumPy and `secrets` draw their seeds through this name.
    random._urandom = _entropy.randbytes  # type: ignore[attr-defined]
    seed = random.Random.seed

    def seed_from_stream(self: random.Random, a: int | None = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed_from_stream  # type: ignore[method-assign,assignment]
    random.seed = random._inst.seed
    os.register_at_fork(before=_count_fork, after_in_child=_reseed_after_fork)
    reset_generators()


def reset_generators() -> None:
    """Reseed the fixed stream, `random`, `numpy.random` and the optional libraries."""
    global _fork_count
    _fork_count = 0
    _entropy.seed(_SEED)
    random.seed(_SEED)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(_SEED)
    seed_libraries(_SEED)


def seed_libraries(seed: int | None) -> None:
    """Seed each optional library now if it is loaded, or else once it is. None seeds nothing."""
    global _library_seed
    _library_seed = seed
    if _SeedingFinder not in sys.meta_path:
        sys.meta_path.insert(0, _SeedingFinder)
    for name in _LIBRARY_SEEDERS:
        _seed_library(name)


@contextlib.contextmanager
def use_library_seed(seed: int) -> Iterator[None]:
    """Seed the optional libraries with `seed` in the block, then restore PyTorch's generator."""
    previous_seed, torch = _library_seed, sys.modules.get("torch")
    previous_state = torch.get_rng_state() if torch else None
    seed_libraries(seed)
    try:
        yield
    finally:
        seed_libraries(previous_seed)
        if torch:
            torch.set_rng_state(previous_state)


def _seed_library(name: str) -> None:
    if _library_seed is not None and name in sys.modules:
        with contextlib.suppress(AttributeError):  # another module has the library's name
            _LIBRARY_SEEDERS[name](sys.modules[name], _library_seed)


class _SeedingFinder:
    """An import hook that seeds each library in `_LIBRARY_SEEDERS` as soon as it has loaded."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _LIBRARY_SEEDERS:
            return None
        finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
        specs = (finder.find_spec(name, path, target) for finder in finders if finder is not cls)
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if execute_module := getattr(loader, "exec_module", None):

            def execute_and_seed(module: Any) -> None:
                execute_module(module)
                if module.__name__ == name:
                    _seed_library(name)

            loader.exec_module = execute_and_seed
        return spec


def read_torch_state() -> bytes | None:
    """Return the state of PyTorch's generator if it was last seeded by `torch.manual_seed`."""
    torch = sys.modules.get("torch")
    if torch is None or torch.initial_seed() == _library_seed:
        return None
    return bytes(torch.get_rng_state().numpy())


def write_torch_state(state: bytes | None) -> None:
    """Set PyTorch's generator to the untrusted `state`, if there is one and PyTorch is loaded."""
    torch = sys.modules.get("torch")
    if torch is None or state is None:
        return
    # PyTorch checks each number, but not that the unread words all lie inside the state.
    _, unread_count, _, index = _TORCH_STATE_HEADER.unpack_from(state)
    if unread_count < 1 or index + unread_count > _TORCH_STATE_WORD_COUNT + 1:
        raise ValueError("A random generator's state has an index out of range.")
    torch.set_rng_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def exclude_last_fork() -> None:
    """Subtract the grader's own fork from `_fork_count`, which seeds the student's forks."""
    global _fork_count
    _fork_count -= 1


def _count_fork() -> None:
    global _fork_count
    _fork_count += 1


def _reseed_after_fork() -> None:
    """Give each fork its own stream, as it would get from fresh entropy."""
    _entropy.seed(_entropy.getrandbits(64) + _fork_count)
    random.seed()
