"""The folders of src/ are as the map in docs/architecture.md says."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = sorted(path.relative_to(ROOT / "src") for path in (ROOT / "src").glob("*/**/*.?pp"))
MAP = (ROOT / "docs/architecture.md").read_text().split("## The map")[1].split("\n## ")[0]
FOLDERS = re.findall(r"^\| `([a-z/]+)` \|", MAP, re.MULTILINE)


def place_of(path):
    """The row of the map that has the file."""
    return max((row for row, folder in enumerate(FOLDERS) if str(path).startswith(folder + "/")), key=lambda row: len(FOLDERS[row]))


def text_of(path):
    return (ROOT / "src" / path).read_text()


def includes_of(path):
    return re.findall(r'^#include "(.*)"', text_of(path), re.MULTILINE)


def test_the_map_has_every_folder():
    assert {path.parts[0] for path in SOURCES} == {folder.split("/")[0] for folder in FOLDERS}


def test_a_folder_includes_only_from_those_above_it():
    upward = [f"{path}: {name}" for path in SOURCES for name in includes_of(path) if place_of(name) > place_of(path)]
    assert upward == []


def test_nothing_outside_work_names_a_kind_of_it():
    outside = [path for path in SOURCES if path.parts[0] != "work"]
    assert [f"{path}: {name}" for path in outside for name in includes_of(path) if re.match(r"work/\w+/", name)] == []


@pytest.mark.parametrize("call, owner", [(r"\b(waitpid|wait4|waitid)\(", "sys"), (r"\.work [=!]=", "work")])
def test_only_its_owner_does_that(call, owner):
    assert [path for path in SOURCES if path.parts[0] != owner and re.search(call, text_of(path))] == []


def test_the_paths_in_the_architecture_page_exist():
    named = re.findall(r"`((?:src/)?[a-z_]+/[a-z_/]+\.(?:[ch]pp|def))`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 10
    assert [name for name in named if not (ROOT / "src" / name.removeprefix("src/")).exists()] == []
