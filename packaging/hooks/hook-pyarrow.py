"""Bundle the modules that pyarrow's extensions import, without its headers and network clients."""

import re

from PyInstaller.utils.hooks import collect_submodules

excludedimports = [
    f"pyarrow.{name}" for name in ("flight", "_flight", "_s3fs", "_gcsfs", "_azurefs", "_hdfs")
]
hiddenimports = collect_submodules(
    "pyarrow", lambda name: not re.search("test|libarrow", name) and name not in excludedimports
)
