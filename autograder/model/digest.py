"""The content hash that detects changes to submissions and assignments."""

import hashlib

from autograder.model.types import Files


def compute_digest(files: Files, *extras: object) -> str:
    """Return the SHA-256 digest of `files` and of the `repr` of `extras`.

    Gradebooks store these digests, so changing the algorithm invalidates every stored result.
    """
    hasher = hashlib.sha256(repr(extras).encode(errors="replace"))
    for name in sorted(files):
        hasher.update(ascii((name, len(files[name]))).encode())
        hasher.update(files[name])
    return hasher.hexdigest()
