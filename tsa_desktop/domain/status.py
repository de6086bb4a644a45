"""Summary counts for a project."""

from collections.abc import Mapping
from dataclasses import dataclass

from tsa_desktop.domain.models import LabelChanges
from tsa_desktop.domain.votes import TaskCounts


@dataclass(frozen=True)
class ProjectStatus:
    """Summary counts for a project or packet.

    `votes` counts the current votes in all tasks. `copies` counts the duplicates of earlier tweets.
    `stale_models` has an item for each active model that was trained on older labels.
    """

    name: str
    is_packet: bool
    tweets: int
    votes: int
    excluded: int
    copies: int
    scored: int
    annotators: tuple[str, ...]
    tasks: Mapping[str, TaskCounts]
    stale_models: tuple[LabelChanges, ...] = ()
