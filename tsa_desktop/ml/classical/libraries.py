"""Deferred imports of XGBoost and gensim, which cannot be loaded on some systems."""

from typing import Any

from tsa_desktop.domain.errors import MissingDependencyError


def import_xgboost() -> Any:
    """Return the `xgboost` module, or raise an error that explains how to install OpenMP."""
    try:
        import xgboost
    except ValueError as error:
        raise MissingDependencyError(
            "XGBoost could not be loaded, most likely for lack of OpenMP. On macOS, run "
            "`brew install libomp`. The other methods work without it."
        ) from error
    return xgboost


def import_gensim_models() -> Any:
    """Return the `gensim.models` module, or raise an error that explains how to install gensim."""
    try:
        from gensim import models
    except ImportError as error:
        raise MissingDependencyError(
            "Word vectors and topics need gensim, which could not be compiled when the app was "
            "installed. Install a C++ compiler, then install the app again. The other features "
            "work without gensim."
        ) from error
    return models
