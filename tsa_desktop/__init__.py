"""TSA Desktop: label tweets, build gold sets, train models and predict in one project file."""

from tsa_desktop.domain.charts import Scope, View
from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.comparisons import Chart, Split
from tsa_desktop.domain.errors import (
    Cancelled,
    ConflictError,
    CorruptFileError,
    FileFormatError,
    InvalidArgumentError,
    MissingDependencyError,
    NotFoundError,
    ReadOnlyError,
    TsaError,
)
from tsa_desktop.domain.release import __version__
from tsa_desktop.domain.rounds import Plan
from tsa_desktop.domain.topics import TopicSettings
from tsa_desktop.domain.tweets import Standing, TweetFilter
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.modeling.ml_resources import register_ml_resources
from tsa_desktop.project import Project
from tsa_desktop.project.texts import predict_texts, score_texts

__all__ = [
    "Cancelled",
    "Chart",
    "Cleaning",
    "ConflictError",
    "CorruptFileError",
    "FileFormatError",
    "InvalidArgumentError",
    "MissingDependencyError",
    "NotFoundError",
    "Plan",
    "Progress",
    "Project",
    "ReadOnlyError",
    "Scope",
    "Split",
    "Standing",
    "TopicSettings",
    "TsaError",
    "TweetFilter",
    "View",
    "__version__",
    "predict_texts",
    "score_texts",
]

register_ml_resources()
