"""Connect the algorithms in `ml` to the vector cache, the medical vocabularies and input files.

This module is imported at start-up, so it defers the imports of the file reader and the lexicons.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from tsa_desktop.ml.resources import FileSource, Resources, set_resources
from tsa_desktop.store import caches

if TYPE_CHECKING:
    from tsa_desktop.lexicons.concepts import ConceptMatcher


def register_ml_resources() -> None:
    """Register the SQLite vector cache, the file reader and the concept matchers with `ml`."""
    set_resources(
        Resources(
            vector_cache=caches,
            create_file_source=_create_file_source,
            open_concept_matcher=_open_concept_matcher,
        )
    )


def _create_file_source(path: Path) -> FileSource:
    from tsa_desktop.io.sources import create_file_source

    return create_file_source(path, path.name)


def _open_concept_matcher(vocabulary: str) -> AbstractContextManager[ConceptMatcher]:
    from tsa_desktop.modeling.concepts import open_concept_matcher

    return open_concept_matcher(vocabulary)
