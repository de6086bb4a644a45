"""The entry point of `tsa`."""

import gc
import io
import sys
from importlib import import_module

from tsa_desktop.cli.commands import HELP_SECTIONS, tsa

__all__ = ["main", "tsa"]

# Importing a command module registers its commands with the `tsa` group.
for modules in HELP_SECTIONS.values():
    for module in modules:
        import_module(f"tsa_desktop.cli.{module}")


def main() -> None:
    """Run the `tsa` command with the arguments in `sys.argv`."""
    # Freezing spares the garbage collector a slow traversal of all imported objects at exit.
    gc.freeze()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # On Windows, click would expand `--sheet "*"` or `--search "why?"` as glob patterns.
    tsa(prog_name="tsa", windows_expand_args=False)


if __name__ == "__main__":
    main()
