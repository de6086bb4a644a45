"""Tests for the composition of `Project` and for what importing the CLI loads."""

import inspect
import subprocess
import sys

from tsa_desktop import Project
from tsa_desktop.project.base import ProjectBase, detect_corruption


def test_mixins_inherit_only_from_project_base():
    assert {mixin.__bases__ for mixin in Project.__bases__} == {(ProjectBase,)}


def test_every_public_method_detects_corruption():
    wrapper_code = detect_corruption(lambda project: None).__code__
    undecorated_methods = [
        method.__qualname__
        for base in Project.__mro__
        for name, method in vars(base).items()
        if inspect.isfunction(method)
        and not name.startswith("_")
        and method.__code__ is not wrapper_code
    ]
    assert undecorated_methods == []


def test_cli_start_up_imports_no_heavy_library():
    script = "import sys, tsa_desktop.cli.main; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    heavy_libraries = {"numpy", "scipy", "pandas", "matplotlib", "pydantic", "rich", "PySide6"}
    assert heavy_libraries & set(output.split()) == set()
