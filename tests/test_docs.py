"""Check that the manual covers the public interface and that its links resolve."""

import json
import re
from pathlib import Path

from tsa_desktop.cli.main import tsa

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())
LINKING_PATHS = [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("models/**/README.md")]


def list_links():
    """Return the target path and the anchor of each relative link."""
    return [
        (path.parent / target if target else path, anchor)
        for path in LINKING_PATHS
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")
        )
    ]


def list_anchors(path):
    """Return the anchors that GitHub generates for the headings in `path`."""
    headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_manual_names_every_command_and_no_other():
    assert set(re.findall(r"(?:^|`)tsa ([a-z][a-z-]*)", MANUAL, re.MULTILINE)) == set(tsa.commands)


def test_manual_names_every_public_python_name_and_option():
    public_api = json.loads((ROOT / "tests/compatibility/public_api.json").read_text("utf-8"))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))
    names = {*public_api["python"], *public_api["project"]}.union(*public_api["commands"].values())
    assert names - set(re.findall(r"[\w-]+", code)) == set()


def test_link_targets_exist():
    assert [target for target, _ in list_links() if not target.exists()] == []


def test_link_anchors_exist():
    anchored_links = [(target, anchor) for target, anchor in list_links() if anchor]
    assert [link for link in anchored_links if link[1] not in list_anchors(link[0])] == []
