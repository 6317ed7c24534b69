"""The manual's examples; and, with TEST_STATIC=1, what only the static binary can do."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import LAUNCH, ROOT, need

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [(page.name, block) for page in PAGES for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())]


@pytest.fixture
def reader(launch):
    shutil.copytree(ROOT / "docs/examples", launch.cwd / "docs/examples")
    return launch


@pytest.mark.parametrize("page, block", examples("console"), ids=lambda value: value[:40])
def test_a_session_in_the_manual_prints_what_it_shows(reader, page, block):
    """Lines of ... stand for anything."""
    for session in re.split(r"(?m)^\$ ", block)[1:]:
        command, *shown = session.replace("\\\n", "").splitlines()
        printed = reader.run("bash", "-c", command, stderr=subprocess.STDOUT, status=None).stdout
        assert re.fullmatch("".join("(?s:.*)" if line == "..." else re.escape(line) + "\n" for line in shown), printed), printed


@pytest.mark.parametrize("page, block", examples("sh"), ids=lambda value: value[:40])
def test_a_command_in_the_manual_is_accepted(reader, page, block):
    """As a dry run on Perlmutter, unless it names a platform."""
    reader.write("in.melt", "")
    reader.write("commands.txt", "true\n")
    reader.write("samples.txt", "a\n")
    reader.write("samples.csv", "sample,fastq\nliver,a.fq\n")
    reader.write("hosts.txt", "a\nb\nc\nd\n")
    lines = [line for line in block.replace("\\\n", "").splitlines() if re.match(r"(\w+=\S+ |a=\$\()*launch (-|\d|plan|check|tune)", line)]
    lines = [line.replace(":best ", " ") for line in lines]  # A dry run of tune leaves no result.
    for line in lines:
        reader.run("bash", "-c", line, env={"LAUNCH_DRY_RUN": "1", "NERSC_HOST": "perlmutter", "a": "4711"})
    assert lines or not re.search(r"(?m)^launch \d", block)


@pytest.mark.parametrize("page, block", examples("toml"), ids=lambda value: value[:40])
def test_a_file_in_the_manual_loads(reader, page, block):
    is_profile = re.search(r"(?m)^(scheduler|extends) =", block)
    reader.write("site.toml" if is_profile else ".launch.toml", block, mode=0o644)
    assert reader.dry(*(["--platform", "site.toml"] if is_profile else []), "1:2", "true")["host" if "\non =" in "\n" + block else "steps"]


def test_the_manuals_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.skipif(not os.environ.get("TEST_STATIC"), reason="for the static binary, which .ci/run passes with TEST_STATIC=1")
def test_the_static_binary_is_small_and_runs_alone(launch):
    need(subprocess.run(["unshare", "-rm", "true"]).returncode == 0, "needs a private mount namespace")
    assert Path(LAUNCH).stat().st_size < 7 << 20
    (launch.cwd / "empty").mkdir()
    shutil.copy(LAUNCH, launch.cwd / "empty/launch")
    alone = lambda *args: launch.run("unshare", "-r", "/usr/sbin/chroot", "empty", "/launch", *args).stdout
    assert "sbatch" in alone("--dry-run", "--platform", "frontier", "2:8", "prog") and "RANK" in alone("plan", "1")
    assert alone("bind", "--launcher", "local", "--", "/launch", "--version").startswith("launch ")
