"""Build the executable for this platform, and archive it in dist/.

The project and PyInstaller are installed into a separate virtual environment under build/, so that
no other package on this machine is bundled. With --full, torch comes from PyTorch's index on Linux
and from PyPI elsewhere. Windows builds are signed with signtool. The licences of Python's own
libraries, such as OpenSSL and libffi, are in packaging/licences.
"""

import argparse
import platform
import runpy
import shutil
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
ROOT = PACKAGING_DIRECTORY.parent
DIST_DIRECTORY = ROOT / "dist"
RELEASE = runpy.run_path(str(ROOT / "tsa_desktop" / "domain" / "release.py"))
APP_NAME = RELEASE["APP_NAME"]
VERSION = RELEASE["__version__"]
SYSTEM = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]
SCRIPTS_DIRECTORY = "Scripts" if SYSTEM == "windows" else "bin"
# Pillow converts the icon to the formats that Windows and macOS require.
BUILD_REQUIREMENTS = ("pyinstaller>=6.16", "pillow")
# PyPI's torch is the CPU build except on Linux, where it pulls in gigabytes of CUDA libraries.
CPU_TORCH_ARGUMENTS = (
    ("torch", "--index-url=https://download.pytorch.org/whl/cpu")
    if SYSTEM == "linux"
    else ("torch",)
)


def run_command(*arguments: object) -> None:
    """Run a command, and exit with a message if it fails."""
    if exit_code := subprocess.run([str(argument) for argument in arguments]).returncode:
        sys.exit(f"{Path(str(arguments[0])).name} failed with status {exit_code}: see above.")


def get_archive_path(full: bool) -> Path:
    """Return the archive path of the `full` or the standard edition for this platform."""
    edition = "tsa-desktop-full" if full else "tsa-desktop"
    name = f"{edition}-{VERSION}-{SYSTEM}-{platform.machine().lower()}"
    return DIST_DIRECTORY / f"{name}{'.tar.gz' if SYSTEM == 'linux' else '.zip'}"


def get_work_directory(full: bool) -> Path:
    """Return the build directory of the `full` or the standard edition."""
    return ROOT / "build" / ("full" if full else "standard")


def create_virtualenv(directory: Path) -> Path:
    """Create an empty virtual environment in `directory`, and return its interpreter's path."""
    venv.create(directory, clear=True, with_pip=True, symlinks=SYSTEM != "windows")
    return directory / SCRIPTS_DIRECTORY / "python"


def build_executable(
    work_directory: Path, full: bool, torch_requirement: str | None, signing_identity: str | None
) -> Path:
    """Run PyInstaller and return the application directory, without platform-specific extras."""
    python = create_virtualenv(work_directory / "venv")
    install_command = (python, "-m", "pip", "install", "--quiet", "--no-compile")
    if full:
        # Install torch without dependencies, so that those come from the default index.
        run_command(
            *install_command,
            "--no-deps",
            *([torch_requirement] if torch_requirement else CPU_TORCH_ARGUMENTS),
        )
    run_command(*install_command, f"{ROOT}[neural]" if full else ROOT, *BUILD_REQUIREMENTS)
    output_directory = work_directory / "frozen"
    app_directory = work_directory / "tsa-desktop"
    spec_options = ["--full"] if full else []
    if signing_identity:
        spec_options.append(f"--identity={signing_identity}")
    path_options = ("--distpath", output_directory, "--workpath", work_directory / "pyinstaller")
    spec_path = PACKAGING_DIRECTORY / "tsa-desktop.spec"
    run_command(
        python,
        "-I",
        "-m",
        "PyInstaller",
        "--log-level=WARN",
        *path_options,
        spec_path,
        "--",
        *spec_options,
    )
    if SYSTEM == "macos":
        app_directory.mkdir()
        (output_directory / f"{APP_NAME}.app").rename(app_directory / f"{APP_NAME}.app")
    else:
        (output_directory / "tsa-desktop").rename(app_directory)
    (output_directory / "licences").rename(app_directory / "licences")
    shutil.copyfile(ROOT / "LICENSE", app_directory / "licences" / "LICENSE.txt")
    return app_directory


def package_linux(app_directory: Path, archive: Path) -> None:
    """Add the `tsa` symlink and the desktop integration files, and write a tar `archive`."""
    internal_directory = app_directory / "_internal"
    (app_directory / "tsa").symlink_to("tsa-desktop")
    shutil.copy(PACKAGING_DIRECTORY / "linux" / "install.sh", app_directory)
    for name in ("tsa-desktop.desktop", "tsa-desktop.xml"):
        shutil.copy(PACKAGING_DIRECTORY / "linux" / name, internal_directory)

    def reset_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(archive, "w:gz", compresslevel=4) as tar:
        tar.add(app_directory, app_directory.name, filter=reset_owner)


def package_windows(
    app_directory: Path, archive: Path, thumbprint: str | None, build_installer: bool
) -> None:
    """Write a zip `archive` and optionally an installer, signed if `thumbprint` is set."""

    def sign_files(*files: Path) -> None:
        if thumbprint:
            timestamp_options = ("/tr", "http://timestamp.digicert.com", "/td", "SHA256")
            run_command(
                "signtool", "sign", "/sha1", thumbprint, "/fd", "SHA256", *timestamp_options, *files
            )

    sign_files(*app_directory.glob("*.exe"))
    shutil.make_archive(
        str(archive.with_suffix("")), "zip", app_directory.parent, app_directory.name
    )
    if build_installer:
        installer_path = archive.with_name(f"{archive.stem}-setup.exe")
        compiler_options = (
            f"/DVersion={VERSION}",
            f"/DAppDirectory={app_directory}",
            f"/O{DIST_DIRECTORY}",
            f"/F{installer_path.stem}",
        )
        run_command(
            "iscc", "/Q", *compiler_options, PACKAGING_DIRECTORY / "windows" / "installer.iss"
        )
        sign_files(installer_path)


def package_macos(app_directory: Path, archive: Path, notary_profile: str | None) -> None:
    """Write a zip `archive`, notarized and stapled if `notary_profile` is set."""

    def write_archive() -> None:
        # Unlike zipfile, ditto preserves the symlinks that the signature covers.
        run_command("ditto", "-c", "-k", "--sequesterRsrc", "--keepParent", app_directory, archive)

    write_archive()
    if notary_profile:
        run_command(
            "xcrun", "notarytool", "submit", archive, "--keychain-profile", notary_profile, "--wait"
        )
        run_command("xcrun", "stapler", "staple", app_directory / f"{APP_NAME}.app")
        write_archive()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="include the CPU build of torch")
    parser.add_argument(
        "--torch", metavar="REQUIREMENT", help="with --full: another torch, such as a wheel file"
    )
    parser.add_argument("--installer", action="store_true", help="Windows: also make a setup.exe")
    parser.add_argument(
        "--sign",
        metavar="CERTIFICATE",
        help="Windows: the thumbprint of a certificate in your store; macOS: a keychain identity",
    )
    parser.add_argument("--notarize", metavar="PROFILE", help="macOS: a notarytool profile")
    options = parser.parse_args()
    for option, systems in (
        ("installer", {"windows"}),
        ("sign", {"windows", "macos"}),
        ("notarize", {"macos"}),
    ):
        if getattr(options, option) and SYSTEM not in systems:
            parser.error(f"--{option} does not apply on {SYSTEM}")
    if options.notarize and not options.sign:
        parser.error("--notarize needs --sign")
    if options.torch and not options.full:
        parser.error("--torch needs --full")

    work_directory = get_work_directory(options.full)
    archive = get_archive_path(options.full)
    if work_directory.exists():
        shutil.rmtree(work_directory)
    DIST_DIRECTORY.mkdir(exist_ok=True)
    archive.unlink(missing_ok=True)
    signing_identity = options.sign if SYSTEM == "macos" else None
    app_directory = build_executable(work_directory, options.full, options.torch, signing_identity)
    if SYSTEM == "linux":
        package_linux(app_directory, archive)
    elif SYSTEM == "windows":
        package_windows(app_directory, archive, options.sign, options.installer)
    else:
        package_macos(app_directory, archive, options.notarize)
    print(f"Built {archive.relative_to(ROOT)}, {archive.stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
