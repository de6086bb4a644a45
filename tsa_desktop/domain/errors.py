"""Exceptions whose messages are shown to users."""

CORRUPTION_REMEDY = (
    'To rescue its votes, choose "Check a file for damage" in the File menu, or run `tsa check`. '
    "Or restore a backup."
)


class TsaError(Exception):
    """The base class for expected errors. The message gives the location, cause and remedy."""


class InvalidArgumentError(TsaError):
    """An argument or setting is invalid or missing, or does not apply to this file or task."""


class NotFoundError(TsaError):
    """A named file, tweet, task, label, model or other record does not exist."""


class ConflictError(TsaError):
    """The current state prevents the operation, as when a name is taken or a file is locked."""


class FileFormatError(TsaError):
    """An input file is malformed, ambiguous, over a size limit or of an unsupported format."""


class CorruptFileError(TsaError):
    """A project, packet, backup or model is corrupt or was altered by another program."""


class MissingDependencyError(TsaError):
    """A library or encoder that the operation needs is not installed or cannot be loaded."""


class ReadOnlyError(TsaError):
    """The file cannot be modified at its current location, although a copy elsewhere could be."""


class Cancelled(TsaError):
    """The user cancelled a job."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)
