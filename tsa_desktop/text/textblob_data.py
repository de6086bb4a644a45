"""Load TextBlob's rules and data files without importing the textblob package.

Importing textblob imports nltk, scipy and scikit-learn, which takes longer than scoring 10,000
tweets. The one module needed here depends only on the standard library.
"""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any


def _find_package_directory() -> str:
    package: Any = find_spec("textblob")
    return str(package.submodule_search_locations[0])


@cache
def load_textblob_rules() -> Any:
    """Load the module `textblob._text` without running the package's `__init__`."""
    spec: Any = PathFinder.find_spec("textblob._text", [_find_package_directory()])
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def get_textblob_data_path(name: str) -> Path:
    """Return the path of TextBlob's English data file `name`."""
    return Path(_find_package_directory(), "en", name)
