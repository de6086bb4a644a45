"""Collect the licence files of everything that a build bundles."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

_NOTICE_PATTERN = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def write_notices(output_directory: Path, sources: Iterable[str | None]) -> None:
    """Copy the licence files of each package that provides any of `sources` to `output_directory`.

    Each package gets a subdirectory and a line in README.txt.
    """
    bundled_paths = {Path(source) for source in sources if source}
    shutil.copytree(Path(__file__).with_name("licences"), output_directory)
    lines = []
    for name, licence, notices in sorted(
        [
            _get_python_entry(),
            _get_gensim_entry(),
            *_iter_package_entries(bundled_paths),
            *_iter_debian_entries(bundled_paths),
        ]
    ):
        lines.append(f"{name}: {licence}\n")
        for relative_path, source in notices:
            (output_directory / name / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, output_directory / name / relative_path)
    with (output_directory / "README.txt").open("a", encoding="utf-8") as readme:
        readme.writelines(lines)


LicenceEntry = tuple[str, str, list[tuple[str, Path]]]


def _get_python_entry() -> LicenceEntry:
    licence_directory = sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib")
    notice = Path(licence_directory, "LICENSE.txt")
    return f"python-{platform.python_version()}", "PSF-2.0", [(notice.name, notice)]


def _get_gensim_entry() -> LicenceEntry:
    """Return the entry for gensim, which has no metadata because it is part of the app's wheel."""
    import gensim

    notice = Path(gensim.__file__).with_name("COPYING")
    return f"gensim-{gensim.__version__}", "LGPL-2.1-only", [(notice.name, notice)]


def _iter_package_entries(bundled_paths: set[Path]) -> Iterator[LicenceEntry]:
    for package in distributions():
        files = {file: Path(file.locate()) for file in package.files or ()}
        code_paths = (path for file, path in files.items() if not file.parts[0].endswith("-info"))
        if package.name != "tsa-desktop" and not bundled_paths.isdisjoint(code_paths):
            notices = [
                ("/".join(file.parts[1:]).removeprefix("licenses/") or file.name, path)
                for file, path in files.items()
                if "licenses" in file.parts[:2] or _NOTICE_PATTERN.search(file.name)
                if file.suffix not in (".py", ".pyc")
            ]
            yield f"{package.name.lower()}-{package.version}", _get_licence_name(package), notices


def _get_licence_name(package: Distribution) -> str:
    metadata = package.metadata
    classifiers = [
        classifier
        for classifier in metadata.get_all("Classifier", [])
        if classifier.startswith("License ::")
    ]
    classifier_names = ", ".join(classifier.rpartition(":: ")[2] for classifier in classifiers)
    return (
        metadata["License-Expression"]
        or classifier_names
        or (metadata["License"] or "see its directory")[:60]
    )


def _iter_debian_entries(bundled_paths: set[Path]) -> Iterator[LicenceEntry]:
    """Yield an entry for each Debian package whose shared libraries a Linux build bundles."""
    if sys.platform != "linux":
        return
    system_paths = (path for path in bundled_paths if path.parts[1:2] in (("lib",), ("usr",)))
    patterns = [f"*/{path.parent.name}/{path.name}" for path in system_paths if ".so." in path.name]
    owners = subprocess.run(["dpkg-query", "--search", *patterns], stdout=subprocess.PIPE).stdout
    for name in {line.partition(":")[0] for line in owners.decode().splitlines()}:
        yield name, "see its directory", [("copyright", Path("/usr/share/doc", name, "copyright"))]
