"""Refuse to overwrite a file that may hold votes or the user's own edits."""

import os
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from tsa_desktop.domain.errors import ConflictError
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.domain.rounds import EXCEL_PACKET_SUFFIX
from tsa_desktop.store import files
from tsa_desktop.store.connection import Store

# ZIP, and the OLE container of .xls files and of workbooks with a password.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def check_output_path(path: Path, *, source: Store | None = None) -> None:
    """Raise ConflictError if replacing `path` could lose votes, or if `path` is write-protected.

    `source` is the project or packet being copied. It may replace an earlier copy of itself.
    """
    try:
        reason = _find_refusal_reason(path, source)
    except OSError as error:
        reason = f"{path} cannot be read ({error.strerror or error})."
    if reason:
        raise ConflictError(f"{reason} It was not replaced. Choose another name.")


def _find_refusal_reason(path: Path, source: Store | None) -> str | None:
    """Return a sentence that explains why `path` must not be replaced, or None if it may be."""
    if path.exists() and not path.is_file():
        return f"{path} is not a regular file."
    if not path.exists() or not path.stat().st_size:
        return None
    if files.is_possible_store(path):
        if source is None:
            return f"{path} is a project or packet, or another database."
        if not files.can_overwrite(source, path):
            return (
                f"{path} is another project or packet, is damaged, or has other work or votes "
                "that this file lacks."
            )
    elif reason := _find_workbook_refusal_reason(path):
        return reason
    return None if os.access(path, os.W_OK) else f"{path} is write-protected."


def _find_workbook_refusal_reason(path: Path) -> str | None:
    """Return the reason to keep `path` if it is a workbook that may hold votes, or None."""
    # Deferred, so that writing a new file does not import chardet.
    from tsa_desktop.io.workbook_checks import is_excel_packet

    with path.open("rb") as file:
        if file.read(4) not in _WORKBOOK_SIGNATURES:
            return None
    is_packet = is_excel_packet(path)
    if is_packet is None and path.suffix.lower() == EXCEL_PACKET_SUFFIX:
        return f"{path} is an unreadable workbook, which may be an Excel packet with votes."
    return f"{path} is an Excel packet, which may hold votes." if is_packet else None


def check_sidecar_path(path: Path) -> None:
    """Raise ConflictError unless `path`, whose name the user did not type, is safe to write.

    An existing file is replaced only if it is unchanged since `record_sidecar` recorded it.
    """
    check_output_path(path)
    if not path.exists():
        return
    with suppress(OSError):
        if _get_digest_path(path).read_bytes() == _compute_digest(path):
            return
    raise ConflictError(
        f"This export also writes {path}. That file exists, and was edited or was not written by "
        "an earlier export of this kind. Move it, or choose another name. Nothing was written."
    )


def record_sidecar(path: Path) -> None:
    """Store the digest of `path`. If that fails, the next export refuses to replace the file."""
    with suppress(OSError):
        digest_path = _get_digest_path(path)
        digest_path.parent.mkdir(exist_ok=True)
        digest_path.write_bytes(_compute_digest(path))


def _get_digest_path(path: Path) -> Path:
    return get_user_directory("data") / "sidecars" / sha256(os.fsencode(path.resolve())).hexdigest()


def _compute_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()
