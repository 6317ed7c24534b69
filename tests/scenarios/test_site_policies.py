"""A real Slurm with the policies that sites have, and users with their own flags and variables."""
import re
from pathlib import Path

import pytest
from conftest import eventually, reports, slurm_cluster, value_of

FILTER = """
function slurm_job_submit(job)
  return loadfile("%s/policy.lua")(job) or slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
REFUSES = {"memory": "job.min_mem_per_node ~= nil", "exclusive": "job.shared == 0", "cpus": "job.cpus_per_task > 1 and job.cpus_per_task < 60000",
           "time": "job.time_limit == 60", "all": "true"}


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--shape", "2x2x2", "--gpus", "4", "--set", "SelectTypeParameters=CR_Core_Memory", "--set", "DefMemPerCPU=100",
                       "--set", "PartitionName=capped Nodes=ALL MaxMemPerNode=1000 MaxNodes=1024", "--set", "PartitionName=asleep Nodes=ALL State=DOWN",
                       "--set", "PartitionName=lean Nodes=ALL MaxMemPerCPU=1000",
                       "--set", "PartitionName=half Nodes=ALL MaxCPUsPerNode=4", "--set", "PartitionName=long Nodes=ALL MaxTime=7-0") as cluster:
        directory = Path(cluster.directory)
        (directory / "policy.lua").touch()
        (directory / "job_submit.lua").write_text(FILTER % directory)
        with open(directory / "slurm.conf", "a") as conf:
            conf.write("JobSubmitPlugins=lua\n")
        cluster("scontrol", "reconfigure")
        yield cluster


@pytest.fixture(autouse=True)
def policy(cluster):
    path = Path(cluster.directory, "policy.lua")
    path.write_text("")
    return lambda text: path.write_text("local job = ...\n" + text)


def refusing(*things):
    return f'if {" or ".join(REFUSES[thing] for thing in things)} then slurm.log_user("not here") return slurm.ERROR end'


def log_calls(site):
    for name in "sbatch", "sinfo", "scontrol", "squeue", "sacct":
        site.command(name, f'echo {name} "$@" >>"$HOME/calls"; exec /usr/bin/{name} "$@"')
    return lambda: [line.split() for line in (site.home / "calls").read_text().splitlines()]


def test_a_site_that_accepts_is_asked_three_questions(site):
    calls = log_calls(site)
    job = site.submit("1:2", "true")
    assert [call[0] for call in calls()] == ["sinfo", "scontrol", "sbatch"]
    site("wait", job)


@pytest.mark.parametrize("things", [["memory"], ["exclusive"], ["cpus"], ["time"], ["memory", "exclusive"]], ids="+".join)
def test_only_what_the_site_refuses_is_left_out(site, policy, things):
    policy(refusing(*things))
    calls = log_calls(site)
    result = site("2:2", "./report.py")
    flags = {"memory": "--mem", "exclusive": "--exclusive", "cpus": "-c", "time": "-t"}
    first, *trials, last = [call for call in calls() if call[0] == "sbatch"]
    assert all(flag in first and (flag in last) == (thing not in things) for thing, flag in flags.items())
    assert 1 <= len(trials) <= 4 and all("--test-only" in call for call in trials) and len(reports(result.stdout)) == 4
    [line] = [line for line in result.stderr.splitlines() if "refused" in line]
    assert "not here" in line and all(f"without {flags[thing]}, so" in line for thing in things)
    assert "--exclusive" in site.dry("2:2", "true")["submit"]


def test_gpus_are_asked_for_in_the_form_that_the_site_takes(site):
    site.command("sbatch", 'echo Welcome >&2; [[ $* != *--gpus-per-node* ]] || { echo "sbatch: error: use --gres" >&2; exit 1; }; exec /usr/bin/sbatch "$@"')
    result = site("1:4", "printenv", "CUDA_VISIBLE_DEVICES")
    assert sorted(result.stdout.split()) == list("0123") and "(use --gres); asking again with --gres" in result.stderr


def test_an_interactive_job_gives_way_too(site, policy):
    policy(refusing("exclusive"))
    result = site("--interactive", "1:2", "./report.py")
    assert len(reports(result.stdout)) == 2 and "asking again without --exclusive" in result.stderr


def test_what_the_user_asked_for_is_never_dropped(site, policy):
    policy(refusing("memory"))
    site.refused("--mem", "1G", "1", "true", saying=["not here"])
    policy(refusing("cpus"))
    site.refused("--cores-per-rank", "2", "1:2", "true", saying=["not here"])
    policy(refusing("all"))
    calls = log_calls(site)
    site.refused("1", "true", saying=["not here"])
    assert sum("--test-only" in call for call in calls()) <= 4 and sum(call[:2] == ["sbatch", "--parsable"] for call in calls()) == 1


def test_a_lost_reply_is_not_retried(site):
    site.command("sbatch", 'echo "$@" >>"$HOME/calls"; echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1')
    site("1", "true", status=125)
    assert (site.home / "calls").read_text().count("\n") == 1


def test_a_partitions_limits(site):
    site("--queue", "capped", "2", "true")
    assert value_of(site.dry("--queue", "half", "1:2", "true")["submit"], "-c") == "2"
    site("--queue", "half", "1:2", "true")
    result = site("--no-wait", "--queue", "asleep", "1", "true")
    assert "is down" in result.stderr and site.state() == "pending"
    site("cancel")


def test_a_filter_may_pick_the_partition(site, policy):
    policy('if job.partition ~= nil then return slurm.ERROR end\nif job.time_limit > 1440 then job.partition = "long" end')
    assert site("-t", "48h", "1", "printenv", "SLURM_JOB_PARTITION").stdout == "long\n"


def test_cores_that_the_site_keeps_are_not_asked_for(launch):
    with slurm_cluster("--set", "NodeName=node[1-2] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=16000 CoreSpecCount=2") as cluster:
        result = cluster.serve(launch)("--oversubscribe", "1:core", "printenv", "LAUNCH_SIZE")
        assert result.stdout == "6\n" * 6 and "2 CPUs fewer" in result.stderr


@pytest.mark.parametrize("args, env", [(["--mem-per-cpu", "1G"], {}), (["--scheduler-arg", "--mem-per-cpu=1G"], {}), ([], {"SBATCH_MEM_PER_CPU": "1G"})])
def test_the_users_memory_replaces_ours(site, args, env):
    assert site(*args, "1", "printenv", "SLURM_MEM_PER_CPU", env=env).stdout == "1024\n"


def test_the_users_variables_win_over_our_defaults(site):
    env = {"SBATCH_TIMELIMIT": "1:30:00", "SBATCH_JOB_NAME": "mine", "SLURM_PMIX_TIMEOUT": "77", "SLURM_NETWORK": "no_vni"}
    job = site.submit("1", "sh", "-c", "echo $SLURM_PMIX_TIMEOUT $SLURM_NETWORK", env=env)
    assert "77 no_vni" in site("logs", "-f", job).stdout.splitlines()
    assert site.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%l %j").stdout == "1:30:00 mine\n"


@pytest.mark.parametrize("args, env", [([], {"SLURM_HINT": "nomultithread"}), (["--scheduler-arg", "--threads-per-core=1"], {})])
def test_one_thread_for_each_core(site, args, env):
    assert "refused" not in site(*args, "1:2", "true", env=env).stderr
    assert "refused" not in site(*args, "--runtime", "none", "1:2", "launch", "1:2", "true", env=env).stderr


@pytest.mark.parametrize("args, env, count", [(["--scheduler-arg", "--gpus-per-task=1"], {}, 2), ([], {"SBATCH_GPU_BIND": "single:1"}, 4), ([], {"SBATCH_GRES": "gpu:2"}, 2),
                                              (["--scheduler-arg", "--gpus=8"], {}, 4), (["--gpus-per-rank", "2"], {"SBATCH_GRES": "gpu:1"}, 4)])
def test_ranks_divide_the_gpus_however_they_were_asked_for(site, args, env, count):
    found = reports(site(*args, "2:2", "./report.py", env=env).stdout)
    for ranks in found[:2], found[2:]:
        gpus = [gpu for rank in ranks for gpu in rank["env"]["CUDA_VISIBLE_DEVICES"].split(",")]
        assert len(gpus) == len(set(gpus)) == count


@pytest.mark.parametrize("form", [["--gpus=8"], ["-n2", "--gpus-per-task=4"]])
def test_a_step_names_its_own_gpus(site, form):
    found = reports(site.run("salloc", "-N2", "--exclusive", *form, "launch", "1:4", "./report.py").stdout)
    assert [rank["env"]["CUDA_VISIBLE_DEVICES"] for rank in found] == list("0123")


def test_a_reservation_and_mail(site, cluster):
    cluster("scontrol", "create", "reservation=course", "starttime=now", "duration=90", "nodes=node2", "users=root", "flags=ignore_jobs")
    try:
        job = site.submit("--reservation", "course", "--mail", "me@example.org", "1", "hostname")
        assert "node2" in site("logs", "-f", job).stdout.splitlines()
        assert re.search("MailUser=me@example.org MailType=END,FAIL", cluster("scontrol", "show", "job", job))
    finally:
        eventually(lambda: site.run("scontrol", "delete", "reservation=course", status=None).returncode == 0)


@pytest.mark.parametrize("spec", ["2:2", "1/2"])
def test_a_cap_on_each_cpus_memory_is_kept_to(site, spec):
    result = site("--queue", "lean", spec, "printenv", "SLURM_MEM_PER_CPU")
    assert set(result.stdout.split()) == {"1000"}
    assert "the most that the partition allows" in result.stderr


def test_the_warning_about_a_local_directory_can_be_switched_off(site):
    said = lambda *args: site("--dry-run", "--output-dir", "/dev/shm", *args, "1", "true").stderr
    assert "--output-shared" in said() and "seems local" not in said("--output-shared")


def test_a_schedulers_flag_is_shown_in_our_form(launch):
    launch.refused("--licenses=matlab:2", "1", "true", saying=["--scheduler-arg --licenses=matlab:2"])
    launch.refused("--mail-type", "END", "1", "true", saying=["--scheduler-arg --mail-type"])
