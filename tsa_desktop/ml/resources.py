"""The interfaces through which the algorithms reach the vector cache, vocabularies and files.

This package cannot import `store` or `io`, so `tsa_desktop` registers their implementations when
it is imported. They are process-wide because the cache and the installed vocabularies belong to
the user and not to a project. This module is imported at start-up, so it must not import NumPy.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from tsa_desktop.lexicons.concepts import ConceptMatcher


class VectorCache(Protocol):
    """A best-effort store of serialized vectors, keyed by hash."""

    def read_cached_vectors(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Return the cached values of `keys`, omitting cache misses."""

    def cache_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        """Store `vectors`. A cache that is full or locked may discard them."""


class FileSource(Protocol):
    """An input file that may be compressed. `size` is its size on disk, in bytes."""

    name: str
    size: int

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Open a stream of the decompressed contents."""

    def read_head(self, size: int) -> bytes:
        """Return the first `size` bytes of the decompressed contents."""


@dataclass(frozen=True)
class Resources:
    """The registered implementations. `open_concept_matcher` takes a medical vocabulary's name."""

    vector_cache: VectorCache
    create_file_source: Callable[[Path], FileSource]
    open_concept_matcher: Callable[[str], AbstractContextManager[ConceptMatcher]]


_resources: Resources | None = None


def set_resources(resources: Resources) -> None:
    """Make the algorithms use `resources` for the rest of the process."""
    global _resources
    _resources = resources


def get_resources() -> Resources:
    """Return the registered resources."""
    if _resources is None:
        raise RuntimeError("set_resources must be called before get_resources")
    return _resources
