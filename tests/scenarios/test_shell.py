"""launch shell."""
import subprocess

import pytest
from conftest import eventually, slurm_cluster

SETUP = ["--setup", "echo once >>\"$MARKS/set-ups\"; export MODULE=loaded; mkdir -p case; cd case", "--env", "GIVEN=yes"]
HOLDS = ["sh", "-c", 'touch "$MARKS/up"; until [ -e "$MARKS/go" ]; do sleep 0.2; done']
TELLS = ["sh", "-c", 'echo $MODULE $GIVEN ${LAUNCH_RANK-no rank} in ${PWD##*/}']


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--gpus", "2") as started:
        yield started


def running(user, *args):
    run = user.submit(*args, env={"MARKS": str(user.home)})
    eventually((user.home / "up").exists)
    return run


def ends_well(user, run):
    (user.home / "go").touch()
    return user("wait", run).stderr


def test_it_has_the_set_up_and_leaving_it_does_not_end_the_job(site):
    run = running(site, "2:2", *SETUP, *HOLDS)
    assert site("shell", run, *TELLS).stdout == "loaded yes no rank in case\n"
    assert site("shell", run, "--node", "node2", "hostname").stdout == "node2\n"
    assert site("shell", run, input="echo $MODULE; exit 7\n", status=7).stdout == "loaded\n"
    site("shell", run, "sh", "-c", "kill -9 $$", status=137)
    ends_well(site, run)
    assert (site.home / "set-ups").read_text() == "once\n"


def test_it_sees_all_of_the_jobs_gpus(site):
    run = running(site, "1:gpu", *HOLDS)
    assert site("shell", run, "printenv", "CUDA_VISIBLE_DEVICES", env={"CUDA_VISIBLE_DEVICES": "7"}).stdout == "0,1\n"


def test_a_script_between_two_commands_still_gives_its_exports(site):
    site.write("job.sh", '#!/bin/bash\n#SBATCH -N 1\nexport MODULE=loaded\nmkfifo idle; touch "$MARKS/up"\n'
                         'until [ -e "$MARKS/go" ]; do (read -t 0.7 <>idle); sleep 0.3; done\n')
    run = running(site, "job.sh")
    assert [site("shell", run, "sh", "-c", "echo $MODULE").stdout for _ in range(3)] == ["loaded\n"] * 3
    ends_well(site, run)


def test_a_node_with_no_process_of_the_job_gets_its_variables_too(site):
    site.write("job.sh", f"#!/bin/bash\n#SBATCH -N 2\nexport MODULE=loaded\n{HOLDS[2]}\n")
    run = running(site, "job.sh")
    assert site("shell", run, "--node", "node2", "sh", "-c", "echo $MODULE $(hostname) $SLURMD_NODENAME").stdout == "loaded node2 node2\n"
    site("shell", run, "false", status=1)
    assert "step" not in ends_well(site, run)


def test_it_enters_the_chosen_task_of_an_array(site):
    run = running(site, "1", "--array", "4-5", *HOLDS)
    eventually(lambda: site.json("status")["tasks"][0]["tasks"] == "4-5")
    assert site("shell", run, "--task", "5", "printenv", "LAUNCH_TASK").stdout == "5\n"


def test_a_terminal_gets_a_prompt(site):
    run = running(site, "1", *HOLDS)
    shell = site.start("script", "-qec", f"launch shell {run}", "/dev/null", stdin=subprocess.PIPE, env={"SHELL": "/bin/bash"})
    shell.stdin.write("[ -t 0 ] && exit 5\n")
    shell.stdin.flush()
    assert shell.wait(60) == 5


def test_a_job_that_is_not_there_is_refused(site):
    site.refused("shell", site.submit("--scheduler-arg", "--hold", "1", "true"), "true", saying=["no nodes yet"])
    run = running(site, "1", *HOLDS)
    site.refused("shell", run, "--node", "node9", saying=["'node9' is no node"])
    ends_well(site, run)
    site.refused("shell", run, saying=["has ended"])


def test_a_local_run_has_one_too(launch):
    job = launch.start("launch", "1", *SETUP, *HOLDS, env={"MARKS": str(launch.home)})
    eventually((launch.home / "up").exists)
    assert launch("shell", "--", *TELLS).stdout == "loaded yes no rank in case\n"
    (launch.home / "go").touch()
    assert job.wait(30) == 0


@pytest.mark.parametrize("name", ["flux", "pbs"])
def test_flux_and_pbs_have_one(launch, name):
    site = launch.use_scheduler(name)
    if name == "flux" and not site.is_real:
        pytest.skip("needs the real scheduler: see TEST_REAL in docs/machines.md")
    run = running(site, "1", *SETUP, *HOLDS)
    assert site("shell", run, *TELLS).stdout == "loaded yes no rank in case\n"
    ends_well(site, run)


def test_flux_carries_a_scripts_variables_to_another_node(launch):
    flux = launch.use_scheduler("flux")
    if not flux.is_real:
        pytest.skip("needs the real scheduler: see TEST_REAL in docs/machines.md")
    flux.write("job.sh", f"#!/bin/bash\n# flux: -N 2\nexport MODULE=loaded\nflux hostlist -n 1 instance >second\n{HOLDS[2]}\n")
    run = running(flux, "job.sh")
    assert flux("shell", run, "--node", (flux.cwd / "second").read_text().strip(), "printenv", "MODULE").stdout == "loaded\n"
    ends_well(flux, run)
