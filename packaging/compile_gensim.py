"""A Hatch build hook that compiles gensim into this project's wheel.

gensim has no wheel for Python 3.14 or later, and pip cannot build it there, because its source
archive contains C files from an old Cython. Its 3.13 wheels contain newer C files, which do
compile. Once it has wheels for this Python, make it a dependency and delete this hook.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from platformdirs import user_cache_path

GENSIM_VERSION = "4.4.0"
BUILD_REQUIREMENTS = ["numpy", "pip", "setuptools"]
OLDER_WHEEL_OPTIONS = (
    "--only-binary=:all:",
    "--python-version=3.13",
    "--platform=manylinux_2_28_x86_64",
)
C_SUFFIXES = (".c", ".cpp")
ABI = sysconfig.get_config_var("SOABI")
# Compilation takes a minute or two, so the result is cached for later installs.
CACHE_DIRECTORY = user_cache_path("tsa-desktop", appauthor=False) / f"gensim-{GENSIM_VERSION}-{ABI}"


class GensimBuildHook(BuildHookInterface):
    """Adds the compiled gensim package to the wheel, or warns if compilation fails."""

    def dependencies(self) -> list[str]:
        return [] if CACHE_DIRECTORY.is_dir() else BUILD_REQUIREMENTS

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            if not CACHE_DIRECTORY.is_dir():
                compile_gensim(CACHE_DIRECTORY)
        except subprocess.CalledProcessError:
            self.app.display_warning("gensim did not compile. Topics and word vectors need it.")
            return
        build_data["force_include"][str(CACHE_DIRECTORY)] = "gensim"
        build_data.update(pure_python=False, infer_tag=True)


def compile_gensim(output_directory: Path) -> None:
    """Build gensim with the C files from its Python 3.13 wheel, into `output_directory`."""
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
        work_directory = Path(temporary_directory)
        source_directory = work_directory / f"gensim-{GENSIM_VERSION}"
        package_directory = work_directory / "built/gensim"
        run_pip(
            "download", f"gensim=={GENSIM_VERSION}", "--no-binary=gensim", "--dest", work_directory
        )
        run_pip(
            "download", f"gensim=={GENSIM_VERSION}", *OLDER_WHEEL_OPTIONS, "--dest", work_directory
        )
        shutil.unpack_archive(next(work_directory.glob("*.tar.gz")), work_directory)
        with ZipFile(next(work_directory.glob("*.whl"))) as wheel:
            wheel.extractall(
                source_directory, [name for name in wheel.namelist() if name.endswith(C_SUFFIXES)]
            )
        run_pip("install", source_directory, "--no-compile", "--target", package_directory.parent)
        shutil.rmtree(package_directory / "test")
        for c_file in [path for path in package_directory.rglob("*") if path.suffix in C_SUFFIXES]:
            c_file.unlink()
        shutil.copy(source_directory / "COPYING", package_directory)
        package_directory.rename(output_directory)


def run_pip(*arguments: object) -> None:
    """Run pip without debug symbols, which would double the build time and embed local paths."""
    flags = {name: f"{os.environ.get(name, '')} -O2 -g0" for name in ("CFLAGS", "CXXFLAGS")}
    command = [
        sys.executable,
        "-m",
        "pip",
        *map(str, arguments),
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run(command, check=True, env=os.environ | flags)
