"""Memoization for functions of a chunk, which is a whitespace-delimited substring of a text.

Most chunks recur, so lexicons parse each one only once.
"""

from collections.abc import Callable

_MAX_CACHE_SIZE = 150_000


class _Cache[T](dict[str, T]):
    """A cache that is cleared when full. Faster than lru_cache, which reorders on every call."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, chunk: str) -> T:
        if len(self) > _MAX_CACHE_SIZE:
            self.clear()
        value = self[chunk] = self._function(chunk)
        return value


def memoize[T](function: Callable[[str], T]) -> Callable[[str], T]:
    """Wrap `function`, which takes one string, in a bounded cache."""
    return _Cache(function).__getitem__
