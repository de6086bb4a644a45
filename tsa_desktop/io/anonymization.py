"""Identify and mask the names and imported columns that refer to people."""

from tsa_desktop.io import column_names
from tsa_desktop.store.columns import count_exclusions_by_reason
from tsa_desktop.store.connection import Store
from tsa_desktop.store.tasks import list_tasks
from tsa_desktop.store.vote_log import list_annotators
from tsa_desktop.text.masking import NameMasker

_ROLE_TERMS = ("lead", "team", "expert", "crowd", "gold", "human", "imported", "votes", "the")
_AUTHOR_SUFFIXES = ("screenname", "username", "displayname", "userid", "authorid")


def create_name_masker(store: Store) -> NameMasker:
    """Return a masker for the names of all annotators in `store`.

    An import names an annotator after the label column, so an annotator may be called "label" or
    have the name of a task. Such a name identifies nobody and is not masked.
    """
    task_terms = (
        name.casefold() for task in list_tasks(store) for name in (task.name, *task.label_names)
    )
    return NameMasker(
        (annotator.name for annotator in list_annotators(store)),
        generic_terms=(*column_names.KNOWN_COLUMNS, *_ROLE_TERMS, *task_terms),
    )


def mask_exclusion_reasons(store: Store) -> dict[str, str]:
    """Map each reason for which a tweet is excluded to its masked form."""
    masker = create_name_masker(store)
    return {reason: masker.mask_all(reason) for reason in count_exclusions_by_reason(store)}


def is_author_field(field_name: str) -> bool:
    """Return whether an imported column called `field_name` holds account names or ids."""
    name = column_names.normalize_column_name(field_name)
    return name in column_names.AUTHOR_COLUMNS or name.endswith(_AUTHOR_SUFFIXES)
