"""launch run: the jobs that a config file names."""
import pytest
from conftest import reports

CONFIG = """time = "5h"
env = { FROM_FILE = "1", WINNER = "file" }

[jobs.train]
description = "Fit the model"
spec = "1:2"
command = "./report.py --data 'a b' $HOME"
time = "3h"
oversubscribe = true
env = { WINNER = "job" }

[jobs.train.platforms.perlmutter]
spec = "2:gpu"
account = "m1234"

[jobs.scan]
command = ["echo", "%%lr%%", "%%seed%%"]
grid = ["lr=1,2", "seed=7"]
"""


@pytest.fixture
def project(launch):
    launch.write(".launch.toml", CONFIG, 0o644)
    return launch


def test_it_runs_in_its_files_directory_under_its_name(project):
    (project.cwd / "below").mkdir()
    ranks = reports(project("run", "train", "-o", "log", "--", "--lr", "0.01", cwd=project.cwd / "below").stdout)
    assert [rank["args"] for rank in ranks] == [["--data", "a b", "$HOME", "--lr", "0.01"]] * 2
    assert ranks[0]["cwd"] == str(project.cwd)
    assert (ranks[0]["env"]["FROM_FILE"], ranks[0]["env"]["WINNER"]) == ("1", "job")
    assert (project.cwd / "below/log").exists()
    assert project.state("train") == "succeeded"


def test_the_command_line_beats_the_job_which_beats_variables(project):
    def submitted(*args):
        return " ".join(project.dry("run", "train", "--platform", "perlmutter", *args, env={"LAUNCH_TIME": "4h"})["submit"])

    assert "-J train -A m1234" in submitted()
    assert "-t 180 -N 2 --ntasks-per-node 4" in submitted()
    assert "-t 60 -N 3 --ntasks-per-node 1" in submitted("3", "-t", "1h")
    assert "-N 8 --ntasks-per-node 4" in submitted("-N", "8")


def test_a_typed_axis_replaces_the_jobs(project):
    assert project("run", "scan", "--grid", "lr=3").stdout == "3 7\n"


def test_a_command_may_go_on_in_the_next_line(launch):
    launch.write(".launch.toml", "[jobs.a]\ncommand = '''\nprintf '<%s>' \\\n  '|' b\n'''\n", 0o644)
    assert launch("run", "a").stdout == "<|><b>"


def test_a_rerun_does_not_need_the_file(project):
    project("run", "scan")
    (project.cwd / ".launch.toml").unlink()
    assert project("rerun", "scan").stdout == "1 7\n2 7\n"


def test_a_job_of_the_users_config_runs_where_it_is_typed(project):
    project.write(project.home / ".config/launch/config.toml", '[jobs.where]\ncommand = "pwd"\n[jobs.scan]\ncommand = "false"\n')
    (project.cwd / "below").mkdir()
    assert project("run", "where", cwd=project.cwd / "below").stdout == f"{project.cwd}/below\n"
    project("run", "scan")


def test_a_batch_script_can_be_its_command(launch):
    launch.write("job.sbatch", "#!/bin/sh\n#SBATCH -N 2\n")
    launch.write(".launch.toml", '[jobs.relax]\ncommand = "job.sbatch in.dat"\ntime = 9\n', 0o644)
    assert launch.dry("run", "relax", "--platform", "slurm")["submit"][2:] == ["-J", "relax", "-t", "9", f"{launch.cwd}/job.sbatch", "in.dat"]


def test_they_are_listed_and_completed(project):
    assert project("run").stdout.splitlines()[1].split()[:5] == ["train", "1:2", "Fit", "the", "model"]
    assert [job["name"] for job in project.json("run")["jobs"]] == ["train", "scan"]
    bash = 'source <(launch completion bash); COMP_WORDS=(launch run tr) COMP_CWORD=2; _launch; echo "${COMPREPLY[@]}"'
    assert project.run("bash", "-c", bash).stdout == "train\n"
    assert project.run("fish", "--no-config", "-c", "launch completion fish | source; complete -C 'launch run sc'").stdout == "scan\n"


def test_mistakes_are_refused_with_their_line_and_the_nearest_name(project):
    project.refused("run", "trian", saying=[".launch.toml:4", "did you mean train"])
    project.refused("run", "train", "in.dat", saying=["after --"])
    for line, said in [("comand = 'true'", "did you mean command?"), ("tiem = 5", "did you mean time?"),
                       ("partition = 'x'", "did you mean queue?"), ("command = []", "is empty"), ("time = 'soon'", "soon"),
                       ("nodes = 2", "spec ="), ("command = './prepare && ./run'", "&& would be an argument")]:
        project.write(".launch.toml", f"[jobs.a]\n{line}\n", 0o644)
        project.refused("run", "a", saying=[".launch.toml:2", said])
    project.write(".launch.toml", "[jobs.a]\nspec = 'two'\ncommand = 'true'\n[jobs.b]\n", 0o644)
    project.refused("run", "a", saying=[".launch.toml:2", "'two'"])
    project.refused("run", "b", saying=[".launch.toml:4", "no command"])
