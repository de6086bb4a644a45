"""Key-value metadata about the file."""

from typing import Literal

from tsa_desktop.store.connection import Store

FileIdentity = tuple[str, str | None]

# project: the project's UUID, which its packets carry too. name: the project's name in a packet.
# packet: a packet's own UUID; projects have none. annotator: who labelled here last, or whom the
# packet is for. sample: set in the sample project. checks: a packet's encoded hidden checks.
MetaKey = Literal["project", "name", "packet", "annotator", "sample", "checks"]


def get_value(store: Store, key: MetaKey) -> str | None:
    """Return the metadata value for `key`, or None if it is not set."""
    value: str | None = store.fetch_value("SELECT value FROM meta WHERE key = ?", (key,))
    return value


def set_value(store: Store, key: MetaKey, value: str) -> None:
    """Set the metadata `key` to `value`."""
    store.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def get_project_name(store: Store) -> str:
    """Return the project name that a packet stores, or else the stem of the file name."""
    return get_value(store, "name") or store.path.stem


def is_packet(store: Store) -> bool:
    """Return whether `store` is a packet rather than a project."""
    return get_value(store, "packet") is not None


def get_identity(store: Store) -> FileIdentity:
    """Return the project UUID and the packet UUID (None for a project), which all copies share."""
    return get_value(store, "project") or "", get_value(store, "packet")
