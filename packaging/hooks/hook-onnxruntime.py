"""Bundle only what the Python module loads. The C library is a second copy of the runtime."""

from PyInstaller.utils.hooks import collect_dynamic_libs

binaries = collect_dynamic_libs("onnxruntime", search_patterns=["*providers_shared*"])
