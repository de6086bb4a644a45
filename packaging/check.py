"""Smoke-test the distributions: the archive from build.py, a wheel, and a pip install from git.

The "git" distribution installs the last commit, not the working tree. On Windows and macOS, the
window only has to open a packet, stay open and log nothing. With --root, the desktop integration
check is skipped. To cover a new feature, add a check in packaging/checks/.
"""

import argparse
import shutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from zipfile import ZipFile

from build import (
    APP_NAME,
    ROOT,
    SCRIPTS_DIRECTORY,
    SYSTEM,
    VERSION,
    create_virtualenv,
    get_archive_path,
    get_work_directory,
    run_command,
)
from checks import backups, commands, neural, window
from checks.display import start_virtual_display
from checks.environment import IS_LINUX, Sandbox

Check = Callable[[Sandbox], str | None]
CheckSuite = tuple[str, Sandbox, tuple[Check, ...]]
DISTRIBUTIONS = ("program", "wheel", "git")
MAX_SIZE_MIB = 620
INSTALL_DIRECTORY_NAME = "Programmes installés"


def check_contents_and_size(app_directory: Path, full: bool, sandbox: Sandbox) -> str:
    """Check the version, the licence files, the absence of excluded packages and the size limit."""
    assert VERSION in sandbox.run_command(sandbox.bin_directory / "tsa", "--version")
    names = {path.name for path in app_directory.rglob("*")}
    assert {"LICENSE.txt", "LGPL-3.0.txt"} <= names
    assert not {"recipe", "pandas", "direct_url.json"} & names
    assert ("torch" in names) == full
    size_mib = (
        sum(path.lstat().st_size for path in app_directory.rglob("*") if not path.is_dir()) / 2**20
    )
    assert full or size_mib <= MAX_SIZE_MIB, f"{size_mib:.0f} MiB"
    size_text = f"{size_mib:.0f} MiB unpacked"
    return size_text if full else f"{size_text} (target {MAX_SIZE_MIB})"


def prepare_executable_suite(
    temporary_directory: Path, full: bool, system_root: Path
) -> CheckSuite:
    """Unpack the built archive, and return its sandbox and checks."""
    archive = get_archive_path(full)
    app_directory = temporary_directory / INSTALL_DIRECTORY_NAME / "tsa-desktop"
    if not archive.is_file():
        build_options = " --full" if full else ""
        sys.exit(f"{archive} does not exist. Run: python packaging/build.py{build_options}")
    if SYSTEM == "macos":
        run_command("ditto", "-x", "-k", archive, app_directory.parent)
    else:
        shutil.unpack_archive(archive, app_directory.parent)
    bin_directory = (
        app_directory / f"{APP_NAME}.app/Contents/MacOS" if SYSTEM == "macos" else app_directory
    )
    checks = (partial(check_contents_and_size, app_directory, full), *commands.WORKFLOW_CHECKS)
    checks += backups.RECOVERY_CHECKS
    checks += (commands.check_classical_methods, commands.check_comparison_charts)
    if full:
        python = get_work_directory(full) / "venv" / SCRIPTS_DIRECTORY / "python"
        checks += (neural.check_neural_methods,)
        checks += (partial(neural.check_fine_tuning, python),)
    else:
        checks += (neural.check_full_edition_hint,)
    checks += (commands.check_topics_and_reports, window.LABELLING_CHECK)
    sandbox = Sandbox(temporary_directory / "program", bin_directory, [app_directory], system_root)
    if IS_LINUX:
        checks += window.LINUX_EXECUTABLE_CHECKS
    # A minimal system has no desktop, and installing one would mask libraries missing from the
    # build.
    if IS_LINUX and system_root == Path("/"):
        checks += (window.check_desktop_integration,)
    return "program", sandbox, checks


def iter_pip_suites(temporary_directory: Path, distributions: list[str]) -> Iterator[CheckSuite]:
    """Install each of `distributions` in turn, and yield its sandbox and checks.

    They share one virtual environment, so that the dependencies are installed only once.
    """
    venv_directory = temporary_directory / INSTALL_DIRECTORY_NAME / "environment"
    pip = (create_virtualenv(venv_directory), "-m", "pip", "--quiet")
    for distribution in distributions:
        if distribution == "wheel":
            run_command(*pip, "wheel", "--no-deps", "--wheel-dir", temporary_directory, ROOT)
            source: object = next(temporary_directory.glob("*.whl"))
            with ZipFile(str(source)) as wheel:
                assert not [name for name in wheel.namelist() if "/recipe/" in name]
        else:
            source = f"git+{ROOT.as_uri()}"
        run_command(*pip, "--quiet", "uninstall", "--yes", "tsa-desktop")
        run_command(*pip, "install", source)
        # pip's entry-point scripts start through the shell if their path contains a space.
        python_prefix = Path(sys.base_prefix)
        shell = Path("/bin/sh")
        mounted_paths = [venv_directory, python_prefix, python_prefix.resolve(), shell]
        sandbox = Sandbox(
            temporary_directory / distribution, venv_directory / SCRIPTS_DIRECTORY, mounted_paths
        )
        topic_checks = (commands.check_topics_and_reports,) if distribution == "wheel" else ()
        yield (
            distribution,
            sandbox,
            (*commands.WORKFLOW_CHECKS, *topic_checks, window.LABELLING_CHECK),
        )


def iter_suites(
    temporary_directory: Path, distributions: list[str], full: bool, system_root: Path
) -> Iterator[CheckSuite]:
    """Yield (name, sandbox, checks) for each of `distributions`."""
    if "program" in distributions:
        yield prepare_executable_suite(temporary_directory, full, system_root)
    if pip_distributions := [
        distribution for distribution in distributions if distribution != "program"
    ]:
        yield from iter_pip_suites(temporary_directory, pip_distributions)


def run_check(distribution: str, sandbox: Sandbox, check: Check) -> bool:
    """Run `check`, print its outcome, and return whether it passed."""
    name = getattr(check, "func", check).__name__.removeprefix("check_").replace("_", " ")
    start_time = monotonic()
    try:
        details = check(sandbox)
    except Exception:
        print(f"FAILED  {distribution} {name}\n{traceback.format_exc(-3)}", flush=True)
        return False
    duration = f"[{monotonic() - start_time:.0f} s]"
    print(
        f"ok      {distribution} {name}{f': {details}' if details else ''} {duration}", flush=True
    )
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "distributions",
        nargs="*",
        metavar="DISTRIBUTION",
        help=f"any of {', '.join(DISTRIBUTIONS)}",
    )
    parser.add_argument("--full", action="store_true", help="the full edition's archive")
    parser.add_argument(
        "--root", type=Path, default=Path("/"), help="Linux: another system to run the program in"
    )
    options = parser.parse_args()
    if unknown := set(options.distributions) - set(DISTRIBUTIONS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(DISTRIBUTIONS)}")
    if IS_LINUX and not all(map(shutil.which, ("bwrap", "Xvfb", "xdotool"))):
        sys.exit("Install the packages in packaging/linux/packages.txt first.")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    results = []
    with ExitStack() as stack:
        temporary_directory = Path(
            stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        )
        display_variables = (
            {"DISPLAY": stack.enter_context(start_virtual_display())} if IS_LINUX else {}
        )
        distributions = options.distributions or list(DISTRIBUTIONS)
        for distribution, sandbox, checks in iter_suites(
            temporary_directory, distributions, options.full, options.root
        ):
            sandbox.environment |= display_variables
            results += [run_check(distribution, sandbox, check) for check in checks]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
