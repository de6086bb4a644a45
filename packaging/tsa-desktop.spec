"""The PyInstaller spec for Linux, Windows and macOS, run by build.py.

The app's modules, data files and dependencies are discovered, so adding one needs no change here.
"""

import argparse
import re
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PyInstaller.depend.bindepend import resolve_library_path
from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
    is_package,
)

from tsa_desktop.domain.release import (
    APP_NAME,
    PACKET_SUFFIX,
    PROJECT_SUFFIX,
    __version__,
    get_resource_directory,
)

sys.path.append(SPECPATH)
from notices import write_notices

parser = argparse.ArgumentParser()
parser.add_argument("--full", action="store_true")
parser.add_argument("--identity", help="the macOS signing identity")
options = parser.parse_args()


def is_imported_by_app(pattern):
    """Return whether the app imports a module whose name matches the regex `pattern`."""
    package_directory = get_resource_directory("models").parent
    sources = (path.read_text("utf-8") for path in package_directory.rglob("*.py"))
    return any(re.search(rf"(from|import) ({pattern})\b", source) for source in sources)


PACKAGING_DIRECTORY = Path(SPECPATH)
ICON = str(get_resource_directory("resources") / "icons" / "app.png")
ENTRY_SCRIPTS = ["start_linux"] if sys.platform == "linux" else ["start_window", "start_command"]
BUNDLE_ID = "org.tsadesktop.app"
# PyInstaller hooks select the files of these packages.
HOOKED_PACKAGES = {
    "PySide6",
    "matplotlib",
    "nltk",
    "numpy",
    "onnxruntime",
    "pyarrow",
    "scipy",
    "sklearn",
}
EXCLUDED_MODULES = [
    *("PyInstaller", "pip", "setuptools", "pkg_resources", "_distutils_hack", "tkinter"),
    *("PySide6.QtNetwork", "PySide6.QtTest", "PySide6.QtUiTools", "PySide6.QtQml"),
    *("PySide6.QtOpenGL", "PySide6.QtOpenGLWidgets"),
    # These link to libraries under the GPL.
    *("readline", "_gdbm", "_dbm"),
    # The hub's client downloads over plain HTTPS without it.
    "hf_xet",
    # Unused submodules.
    *("PIL.AvifImagePlugin", "PIL._avif", "pyarrow.substrait", "pyarrow._substrait", "gensim.test"),
    *("PIL.WebPImagePlugin", "PIL._webp", "_uuid", "triton"),
    # Other libraries import these for plots that the app never requests.
    *(() if is_imported_by_app("matplotlib|wordcloud") else ("matplotlib", "PIL")),
    *(() if options.full else ("torch", "transformers")),
]
UNUSED_FILE_PATTERN = re.compile(
    r"\.(pyi|pxd|pyx|pxi|tp|h|c|cpp|qm)$|opengl32sw|/(tests?|sample_data)/|^sklearn/datasets/\w+/"
    r"|^hf_xet|\.dist-info/(?!METADATA|entry_points)"
    # Lemmas and the names of emoji are English only.
    r"|^simplemma/.*/data/(?!en\.)|^emoji/.*/emoji_\w+\.json"
    # Word clouds use matplotlib's font.
    r"|^wordcloud/.*\.ttf$"
    # torch's compilers and test programs. It does not load without torch_shm_manager.
    r"|^torch/(bin/(?!torch_shm_manager)|include/|share/)"
    # Charts have no formulas or toolbar, and the window shows PNG and SVG.
    r"|mpl-data/(images/|fonts/(afm/|ttf/(STIX|cm|DejaVuSerif)))|imageformats/.*(tiff|webp|jpeg)"
)
# At every start, these would import nltk or make matplotlib rebuild its font cache.
EXCLUDED_RUNTIME_HOOKS = {"pyi_rth_nltk", "pyi_rth_mplconfig"}
# PyInstaller omits these so that they match the system's graphics drivers, which the app never
# loads. Qt links to them, and a minimal system lacks them.
LINUX_LIBRARIES = [
    *("libEGL.so.1", "libGL.so.1", "libGLX.so.0", "libGLdispatch.so.0", "libxcb.so.1"),
]


def collect_dependency_files(collect):
    """Return the data files or libraries that `collect` finds in the app's dependencies."""
    required_names = {
        canonicalize_name(requirement.name)
        for requirement in map(Requirement, requires("tsa-desktop"))
        if not requirement.marker or requirement.marker.evaluate({"extra": ""})
    }
    return [
        file
        for package, owners in packages_distributions().items()
        if required_names & set(map(canonicalize_name, owners))
        and is_package(package)
        and package not in HOOKED_PACKAGES
        for file in collect(package)
    ]


def find_system_library(name):
    """Return the TOC entry of the system library `name`, or exit if it is not installed."""
    if path := resolve_library_path(name):
        return name, path, "BINARY"
    sys.exit(f"{name} is not installed. Install the packages in packaging/linux/packages.txt.")


def prefer_python_library(name, source, kind):
    """Return the TOC entry, using the Python distribution's copy of the library if it has one.

    Python needs that copy, not the older system library that Qt pulls in.
    """
    python_copy = Path(sys.base_prefix, "lib", name)
    return name, str(python_copy) if kind == "BINARY" and python_copy.is_file() else source, kind


def build_version_info(name):
    """Return the Windows version resource for the executable `name`."""
    from PyInstaller.utils.win32 import versioninfo as win

    numbers = (*map(int, re.findall(r"\d+", __version__)[:3]), 0)
    fields = {
        "ProductName": APP_NAME,
        "FileDescription": APP_NAME,
        "ProductVersion": __version__,
        "FileVersion": __version__,
        "OriginalFilename": f"{name}.exe",
    }
    # United States English, in Unicode.
    table = win.StringTable("040904B0", [win.StringStruct(*field) for field in fields.items()])
    language = win.VarFileInfo([win.VarStruct("Translation", [0x409, 0x4B0])])
    return win.VSVersionInfo(
        win.FixedFileInfo(numbers, numbers), [win.StringFileInfo([table]), language]
    )


def build_exe(name, excluded_scripts, console):
    """Return the executable `name`, which runs all scripts except `excluded_scripts`."""
    excluded_names = EXCLUDED_RUNTIME_HOOKS | excluded_scripts
    scripts = [entry for entry in analysis.scripts if entry[0] not in excluded_names]
    return EXE(
        modules,
        scripts,
        exclude_binaries=True,
        name=name,
        console=console,
        upx=False,
        icon=None if sys.platform == "linux" else ICON,
        version=build_version_info(name) if sys.platform == "win32" else None,
        codesign_identity=options.identity,
    )


def build_info_plist():
    """Return the Info.plist entries of the macOS bundle."""
    kinds = {"project": PROJECT_SUFFIX, "packet": PACKET_SUFFIX}
    return {
        "CFBundleVersion": __version__,
        "LSApplicationCategoryType": "public.app-category.productivity",
        # PyInstaller would take both from `tsa`, the console program.
        "CFBundleExecutable": "tsa-desktop",
        "LSBackgroundOnly": False,
        "NSHighResolutionCapable": True,
        "CFBundleDocumentTypes": [
            {
                "CFBundleTypeName": f"{APP_NAME} {kind}",
                "CFBundleTypeRole": "Editor",
                "LSHandlerRank": "Owner",
                "LSItemContentTypes": [f"{BUNDLE_ID}.{kind}"],
            }
            for kind in kinds
        ],
        "UTExportedTypeDeclarations": [
            {
                "UTTypeIdentifier": f"{BUNDLE_ID}.{kind}",
                "UTTypeDescription": f"{APP_NAME} {kind}",
                "UTTypeConformsTo": ["public.data", "public.content"],
                "UTTypeTagSpecification": {"public.filename-extension": [suffix.lstrip(".")]},
            }
            for kind, suffix in kinds.items()
        ],
    }


analysis = Analysis(
    [str(PACKAGING_DIRECTORY / f"{script}.py") for script in ENTRY_SCRIPTS],
    # Pages and methods are imported by name.
    hiddenimports=[
        *collect_submodules("tsa_desktop", on_error="raise"),
        "textblob._text",
    ],
    datas=[
        *collect_data_files("tsa_desktop"),
        *collect_dependency_files(collect_data_files),
        # A model records the versions of the libraries that trained it.
        *copy_metadata("tsa-desktop", recursive=True),
    ],
    binaries=collect_dependency_files(collect_dynamic_libs),
    hookspath=[str(PACKAGING_DIRECTORY / "hooks")],
    hooksconfig={"matplotlib": {"backends": ["Agg", "svg", "pdf"]}},
    excludes=EXCLUDED_MODULES,
    # As plain files: VADER finds its lexicon beside its source, the app loads part of TextBlob
    # from its directory, and the licences of gensim and fpdf2 require that they are replaceable.
    module_collection_mode=dict.fromkeys(("vaderSentiment", "textblob", "gensim", "fpdf"), "py"),
)
files = [
    entry
    for entry in analysis.binaries + analysis.datas
    if not UNUSED_FILE_PATTERN.search(Path(entry[0]).as_posix())
]
if sys.platform == "linux":
    files = [prefer_python_library(*entry) for entry in files]
    files += map(find_system_library, LINUX_LIBRARIES)
write_notices(Path(DISTPATH, "licences"), [source for _, source, _ in files + analysis.pure])

modules = PYZ(analysis.pure)
if sys.platform == "linux":
    executables = [build_exe("tsa-desktop", excluded_scripts={"pyi_rth_pyside6"}, console=True)]
else:
    executables = [
        build_exe("tsa-desktop", excluded_scripts={"start_command"}, console=False),
        build_exe("tsa", excluded_scripts={"start_window", "pyi_rth_pyside6"}, console=True),
    ]
collection = COLLECT(*executables, files, name="tsa-desktop", upx=False)
if sys.platform == "darwin":
    BUNDLE(
        collection,
        name=f"{APP_NAME}.app",
        icon=ICON,
        version=__version__,
        bundle_identifier=BUNDLE_ID,
        info_plist=build_info_plist(),
    )
