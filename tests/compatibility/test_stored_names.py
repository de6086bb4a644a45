"""Pin the names that are written to users' files.

Dataclass fields are the JSON keys of stored records, and `from_json` ignores unknown keys, so a
renamed field loses its stored value without an error. Module attributes of a network are tensor
names. Add a new name to stored_names.json. Removing or changing one needs a migration.
"""

import json
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import TypeAliasType, get_args, get_type_hints

import pytest

from tests.helpers.annotators import execute_sql
from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import build_dataset, generate_labelled_pairs
from tsa_desktop.domain.comparisons import Comparison
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.imports import ImportBatch
from tsa_desktop.domain.lexicons import CutPoints, DomainLexicon
from tsa_desktop.domain.methods import METHODS, build_settings
from tsa_desktop.domain.models import Model
from tsa_desktop.domain.rounds import PacketMetadata, RoundDetails, RoundState
from tsa_desktop.domain.topics import KeywordGroups, TopicRun
from tsa_desktop.domain.veracity import VeracityReason
from tsa_desktop.domain.votes import ConsensusState, EntryKind, SelectionMethod
from tsa_desktop.io.lexicon_files import LexiconSettings
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.store.lexicons import TermTable

STORED_NAMES = json.loads(Path(__file__).with_name("stored_names.json").read_bytes())
RECORD_TYPES = {
    "batch": ImportBatch,
    "comparison": Comparison,
    "cut points": CutPoints,
    "domain lexicon": DomainLexicon,
    "gold set": GoldSet,
    "keyword groups": KeywordGroups,
    "lexicon file settings": LexiconSettings,
    "lexicon terms": TermTable,
    "model": Model,
    "packet metadata": PacketMetadata,
    "round origin": RoundDetails,
    "topic run": TopicRun,
    "abstention reason": VeracityReason,
    "consensus state": ConsensusState,
    "entry kind": EntryKind,
    "round state": RoundState,
    "selection method": SelectionMethod,
}


def list_stored_keys(annotation, prefix=""):
    """Return the dotted JSON keys and the enum values that a type can store."""
    if isinstance(annotation, TypeAliasType):
        return list_stored_keys(annotation.__value__, prefix)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return {f"{prefix}={member.value}".replace(" ", "%20") for member in annotation}
    if is_dataclass(annotation):
        hints = get_type_hints(annotation)
        paths = {f"{prefix}.{field.name}".lstrip("."): field.name for field in fields(annotation)}
        return set(paths).union(*(list_stored_keys(hints[paths[path]], path) for path in paths))
    return set().union(*(list_stored_keys(argument, prefix) for argument in get_args(annotation)))


def list_tensor_names(method):
    dataset = build_dataset(generate_labelled_pairs(negative=12, neutral=12, positive=12))
    settings = build_settings(method, get_fast_settings(method))
    return set(load_method_module(method).fit(dataset, settings, 0, NULL_PROGRESS).weights)


def list_columns(path):
    query = """SELECT tables.name || '.' || columns.name
        FROM pragma_table_list AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.schema = 'main' AND tables.type = 'table' AND tables.name NOT LIKE 'sqlite%'"""
    return {name for (name,) in execute_sql(path, query)}


@pytest.mark.parametrize("record", RECORD_TYPES)
def test_record_keys_are_unchanged(record):
    assert list_stored_keys(RECORD_TYPES[record]) == set(STORED_NAMES["records"][record].split())


@pytest.mark.parametrize("method", METHODS)
def test_method_setting_names_are_unchanged(method):
    expected = set(STORED_NAMES["settings"][method].split())
    assert list_stored_keys(METHODS[method].settings_class) == expected


@pytest.mark.parametrize("method", STORED_NAMES["tensors"])
def test_tensor_names_are_unchanged(method):
    assert list_tensor_names(method) == set(STORED_NAMES["tensors"][method].split())


def test_column_names_are_unchanged(blank_project_file):
    assert list_columns(blank_project_file) == set(STORED_NAMES["columns"].split())
