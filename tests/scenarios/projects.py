"""A small project in git, for the scenarios of --snapshot and --on."""
import os
import subprocess

TRAIN = """import helper, os
line = f"train 1 {helper.VERSION} {open('conf/run.ini').read().strip()}"
print(line)
os.makedirs("results", exist_ok=True)
open("results/out.txt", "w").write(line)
"""
AS_SUBMITTED = "train 1 helper 1 conf 1"


def git(user, *words, cwd=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *identity, *words], cwd=cwd or user.cwd, env=user.env, check=True, capture_output=True, text=True).stdout


def make_project(user, ignored="data/\n__pycache__/\n"):
    user.write("train.py", TRAIN, 0o644)
    user.write("helper.py", "VERSION = 'helper 1'\n", 0o644)
    user.write("conf/run.ini", "conf 1\n", 0o644)
    user.write(".gitignore", ignored, 0o644)
    git(user, "init", "-q", "-b", "main")
    git(user, "add", ".")
    git(user, "commit", "-qm", "first")
    return user


def edit_everything(user):
    """Each file keeps its size, which must not pass for no change."""
    user.write("train.py", TRAIN.replace("train 1", "train 2"), 0o644)
    user.write("helper.py", "VERSION = 'helper 2'\n", 0o644)
    user.write("conf/run.ini", "conf 2\n", 0o644)


def store_of(directory):
    return directory / f".launch-snapshots-{os.getuid()}"
