"""Add the outcome of a rolled-back operation to its error message."""

from collections.abc import Iterator
from contextlib import contextmanager

from tsa_desktop.domain.errors import Cancelled, TsaError


@contextmanager
def append_to_errors(sentence: str) -> Iterator[None]:
    """Re-raise a TsaError from the block with `sentence` appended. Cancelled passes unchanged.

    The new error has the original's public class from `domain.errors`, so that another process can
    unpickle it without importing the module that raised it.
    """
    try:
        yield
    except Cancelled:
        raise
    except TsaError as error:
        public_class = next(
            base for base in type(error).__mro__ if base.__module__ == TsaError.__module__
        )
        raise public_class(f"{error} {sentence}") from error
