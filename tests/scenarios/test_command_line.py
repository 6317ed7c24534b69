"""Settings, their sources, and requests that must be refused."""
import os
import re
import subprocess

import pytest
from conftest import ROOT, need, value_of

PERLMUTTER = ["--platform", "perlmutter", "--account", "x"]


def source_of(launch, name, *args, **options):
    rows = [re.split(r"  +", line) for line in launch("config", *args, **options).stdout.splitlines()]
    return [tuple(row[1:]) for row in rows if row[0] == name]


@pytest.mark.parametrize("spec", ["0", "1/0", "2:0", "2/3", "1:", ":4", "2x4", "1.5", "-1", "1:2:3", "0x10", "1:gpus2", "99999999999999999999", "1000001", "1:4097"])
def test_a_bad_spec_is_refused(launch, spec):
    launch.refused(spec, "true", saying=[spec, "command line", "NODES[:RANKS]"])


@pytest.mark.parametrize("args, env, saying", [
    (["--dryrun", "1", "true"], {}, ["'--dryrun'", "did you mean --dry-run?"]),
    (["1", "--dryrun", "true"], {}, ["'--dryrun'"]),
    (["1", "--time"], {}, ["--time needs a value"]),
    (["1"], {}, ["no program"]),
    (["plan"], {}, ["needs a SPEC"]),
    (["prog.py"], {}, ["prog.py", "NODES[:RANKS]"]),
    (["lsit"], {}, ["did you mean list?"]),
    (["1", "true"], {"PLATFORM": "sumit"}, ["PLATFORM in the environment", "'sumit'", "did you mean summit?"]),
    (["1", "true"], {"DRY_RUN": "maybe"}, ["DRY_RUN", "'maybe'"]),
    (["1", "true"], {"TIMELIMIT": "01:30"}, ["TIMELIMIT", "ambiguous", "1h30m"]),
    (["1", "true"], {"RESERVED_CORES": "-1"}, ["RESERVED_CORES", "'-1'"]),
    (["1", "true"], {"LAUNCH_RUNTIME": "legat"}, ["LAUNCH_RUNTIME", "did you mean legate?"]),
    (["--platform", "summit", "1", "true"], {}, ["account", "--account"]),
    ([*PERLMUTTER, "2:65", "true"], {}, ["2:65", "64 cores", "--oversubscribe"]),
    ([*PERLMUTTER, "--node-type", "gpu8", "1", "true"], {}, ["--node-type", "gpu80"]),
    ([*PERLMUTTER, "--gpus-per-rank", "2", "1:4", "true"], {}, ["4 GPUs", "--gpus-per-rank"]),
    ([*PERLMUTTER, "--queue", "debug", "9", "true"], {}, ["debug", "at most 8 nodes", "--queue regular"]),
    ([*PERLMUTTER, "--queue", "debug", "-t", "2h", "1", "true"], {}, ["--time", "--queue regular"]),
    ([*PERLMUTTER, "--starter", "fork", "2", "true"], {}, ["--starter", "one machine"]),
    ([*PERLMUTTER, "--scheduler-arg", "--array=1-5", "1", "true"], {}, ["--array=1-5", "use --array"]),
    ([*PERLMUTTER, "--scheduler-arg", "-oelsewhere", "1", "true"], {}, ["--output-dir"]),
    ([*PERLMUTTER, "--hosts", "a,b", "1", "true"], {}, ["--hosts", "scheduler"]),
    ([*PERLMUTTER, "--after", "", "1", "true"], {}, ["--after", "empty"]),
    ([*PERLMUTTER, "--after", "12x", "1", "true"], {}, ["--after", "'12x'"]),
    (["1:4000", "true"], {}, ["4000 ranks", "--oversubscribe"]),
    (["--oversubscribe", "3:4000", "true"], {}, ["4096"]),
    (["--cores-per-rank", "60000", "1", "true"], {}, ["60000", "--cores-per-rank"]),
    (["--reserved-cores", "60000", "1", "true"], {}, ["--reserved-cores", "reserve at most"]),
    (["--env", "1A=b", "1", "true"], {}, ["--env", "'1A=b'"]),
    (["--hosts", "a,b", "3", "true"], {}, ["3 nodes", "--hosts has 2"]),
    (["--hosts", "n[0-999999999]", "1", "true"], {}, ["--hosts", "1000000"]),
    (["--hostfile", "/dev/zero", "1", "true"], {}, ["/dev/zero", "16 MiB"]),
    (["--mem", "32", "1", "true"], {}, ["--mem", "unit"]),
    ([*PERLMUTTER, "--scheduler-arg", "-va1-3", "1", "true"], {}, ["use --array"]),
    ([*PERLMUTTER, "--dry-run", "--after", "1", "--scheduler-arg", "--dependency=singleton", "1", "true"], {}, ["use --after"]),
    (["plan", "1", "--topology", ""], {}, ["--topology is empty"]),
    (["--array", "5-1", "1", "true"], {}, ["--array", "'5-1'"]),
    (["--array", "0-99999999999", "1", "true"], {}, ["1000000"]),
    (["--signal", "KILL@5m", "-t", "10", "1", "true"], {}, ["--signal", "'KILL'"]),
    (["--signal", "USR1@5m", "1", "true"], {}, ["--time"]),
    (["--signal", "USR1@5m", "-t", "5", "1", "true"], {}, ["before the start"]),
    (["--signal", "USR1@90", "-t", "5", "1", "true"], {}, ["ambiguous", "90s"]),
    (["--total-ranks", "4", "2:4", "true"], {}, ["--total-ranks", "1:4"]),
    (["--sweep", "64..8", "1", "true"], {}, ["--sweep", "'64..8'"]),
    (["--sweep", "1..1024", "--iterations", "1000", "1", "true"], {}, ["10000"]),
    (["--output-dir", "report.py", "1", "true"], {}, ["--output-dir", "not a directory"]),
    (["--output-dir", "/proc/none", "1", "true"], {}, ["--output-dir", "/proc/none"]),
])
def test_a_bad_request_is_refused_before_anything_starts(launch, args, env, saying):
    launch.command("sbatch", "echo 1")  # A request that slips through must reach no real Slurm.
    launch.refused(*args, env=env, saying=saying)


@pytest.mark.parametrize("words, name, value", [
    (["-t=5"], "time", "5"), (["--queue", "a", "--queue="], "queue", "''"), (["--scheduler-arg", "--gpu"], "scheduler-arg", "--gpu"),
    (["--setup", "[1,2]"], "setup", "'[1,2]'"), (["--setup", "--"], "setup", "--"), (["--no-gpu"], "gpu", "false"), (["--no-gpu", "--gpu"], "gpu", "true"),
    (["--no-gpu= Off"], "gpu", "true"), (["-v=0"], "verbose", "false"), (["--no-bind"], "no-bind", "true")])
def test_each_form_of_an_option(launch, words, name, value):
    assert source_of(launch, name, *words) == [(value, f"--{name}")]


def test_help_is_short_and_has_examples(launch):
    text = launch("--help").stdout
    assert "launch 2:4 prog.py" in text
    assert len(text.splitlines()) <= 24
    assert max(len(line) for line in launch("bind", "--help").stdout.splitlines()) <= 80
    assert re.fullmatch(r"launch \d+\.\d+\.\d+\n", launch("--version").stdout)


@pytest.mark.parametrize("verb, flag", [("status", "--csv"), ("tune", "--budget"), ("bind", "--cpus")])
def test_a_verbs_help_is_about_that_verb(launch, verb, flag):
    text = launch(verb, "--help").stdout
    assert text.startswith(f"Usage: launch {verb} ")
    assert flag in text
    assert launch("help", verb).stdout == text


def test_each_source_beats_those_below_it(launch):
    env = {"PLATFORM": "perlmutter"}
    assert source_of(launch, "queue", env=env) == [("regular", "the perlmutter profile")]
    user = launch.write(launch.home / ".config/launch/config.toml", 'queue = "user"\n[platforms.summit]\nqueue = "other"')
    assert source_of(launch, "queue", env=env) == [("user", f"{user}:1: queue")]
    user.write_text('queue = "user"\n[platforms.Perlmutter]\nqueue = "section"')
    assert source_of(launch, "queue", env=env) == [("section", f"{user}:3: queue")]
    project = launch.write(launch.home / ".launch.toml", 'queue = "project"', mode=0o644)
    assert source_of(launch, "queue", env=env) == [("project", f"{project}:1: queue")]
    env["QUEUE"] = "old"
    assert source_of(launch, "queue", env=env) == [("old", "QUEUE in the environment")]
    env["LAUNCH_QUEUE"] = "new"
    assert source_of(launch, "queue", env=env) == [("new", "LAUNCH_QUEUE in the environment")]
    assert source_of(launch, "queue", "--queue", "flag", env=env) == [("flag", "--queue")]


def test_scratch_ranks_below_config_files(launch):
    env = {"SCRATCH": "/scratch"}
    assert source_of(launch, "output-dir", env=env)[0][0] == "/scratch"
    launch.write(".launch.toml", 'output_dir = "runs"', mode=0o644)
    assert source_of(launch, "output-dir", env=env)[0][0] == "runs"


def test_old_variables_are_named_when_they_take_effect(launch):
    env = {"PLATFORM": "linux/amd64", "DRY_RUN": " True ", "QUEUE": "a", "LAUNCH_QUEUE": "b", "IMAGE": "ubuntu", "EXTRA_ARGS": "-x", "ACCOUNT": ""}
    result = launch("1", "touch", "ran", env=env)
    assert "PLATFORM=linux/amd64 is ignored" in result.stderr and "from the environment: DRY_RUN=' True '\n" in result.stderr
    assert not (launch.cwd / "ran").exists() and "ubuntu" not in result.stdout


def test_a_project_config_that_others_can_write_is_ignored(launch):
    launch.write(".launch.toml", 'setup = "touch ran"', mode=0o666)
    assert "is ignored" in launch("1", "true").stderr and not (launch.cwd / "ran").exists()


@pytest.mark.parametrize("text, saying", [('\nacount = "x"', [".launch.toml:2", "did you mean account?"]), ("queue = true", [":1: queue", "true or false"]),
                                          ('time = ["1"]', ["time is a list"]), ("time = 1.5", [":1", "fraction"]), ("queue = debug", [".launch.toml:1"]),
                                          ("schema = 2", ["schema 2", "upgrade"]), ('[perlmutter]\nqueue = "x"', ["[platforms.NAME]"]),
                                          ('[platforms.lumi]\ntime = "1:30"', [":2: time", "ambiguous"])])
def test_a_mistake_in_a_config_file_is_placed(launch, text, saying):
    launch.write(".launch.toml", text, mode=0o644)
    launch.refused("1", "true", saying=saying)


@pytest.mark.parametrize("parts, levels", [(990, 30), (20, 120), (990, 3)])
def test_deeply_nested_toml_is_refused(launch, parts, levels):
    launch.write(".launch.toml", "a=" + f"{{{'a.' * parts}a=[\n" * levels + "1" + "]}" * levels, mode=0o644)
    launch.refused("1", "true", saying=[".launch.toml"])


def test_lists_add_up_and_the_users_words_come_last(launch):
    launch.write(".launch.toml", b'\xef\xbb\xbfscheduler-arg = ["--a"]\r\n[env]\r\nA = 1\r\nB = "[1,2]"\r\n', mode=0o644)
    job = launch.dry(*PERLMUTTER, "--scheduler-arg", "--b c", "--scheduler-arg=[1,2]", "--starter-arg", "-v", "--env", "A=", "1", "true")
    assert job["submit"][-4:-1] == ["--a", "--b c", "[1,2]"]
    argv = job["steps"][0]["argv"]
    assert argv[argv.index("bind") - 2] == "-v" and {"A": "", "B": "[1,2]"}.items() <= job["steps"][0]["env"].items()


@pytest.mark.parametrize("time, minutes", [("90", "90"), (" 1H30m ", "90"), ("1-12:00:00", "2160"), ("29s", "1")])
def test_a_time_is_the_same_on_every_scheduler(launch, time, minutes):
    submit = lambda platform: launch.dry("--platform", platform, "-A", "x", "--queue", "any", "--time", time, "1", "true")["submit"]
    assert value_of(submit("perlmutter"), "-t") == value_of(submit("summit"), "-W") == minutes
    assert value_of(submit("tuolumne"), "-t") == minutes + "m"
    assert f"walltime={int(minutes) // 60:02}:{int(minutes) % 60:02}:00" in submit("polaris")


def test_messages_are_coloured_only_on_a_terminal(launch):
    def shown(env):
        ours, theirs = os.openpty()
        launch("0", "true", status=2, stderr=theirs, env={"TERM": "xterm", **env})
        return os.read(ours, 4096)
    assert b"\033[" in shown({}) and b"\033[" not in shown({"NO_COLOR": "1"})
    assert "\033[" not in launch("0", "true", status=2, env={"TERM": "xterm"}).stderr


def test_the_man_page_and_completions_load_and_know_the_platforms(launch):
    need(all(os.path.exists(f"/usr/bin/{tool}") for tool in ("groff", "zsh", "fish")), "needs groff, zsh and fish")
    page = launch.run("groff", "-man", "-Tascii", "-P-cbou", "-ww", input=launch("help", "man").stdout)
    assert "--cores-per-rank" in page.stdout and not page.stderr
    for shell in "bash", "zsh", "fish":
        launch.write("_launch" if shell == "zsh" else shell, launch("completion", shell).stdout)
    bash = '. ./bash; COMP_WORDS=(launch --platform per); COMP_CWORD=2; _launch; echo "${COMPREPLY[@]}"'
    assert launch.run("bash", "-c", bash).stdout == "perlmutter\n"
    assert launch.run("fish", "--no-config", "-c", "source ./fish; complete -C 'launch --platform per'").stdout.startswith("perlmutter")
    zsh = ("zmodload zsh/zpty; zpty z zsh -fi; zpty -w z 'fpath=($PWD $fpath); autoload compinit; compinit -uD'; "
           "zpty -w -n z $'launch --platform per\\t'; zpty -r -m z out '*perlmutter*'")
    launch.run("zsh", "-fc", zsh, timeout=30)
    # A verb's own flags follow that verb.
    assert launch.run("bash", "-c", bash.replace("--platform per", "logs --fol")).stdout == "--follow\n"
    assert launch.run("bash", "-c", bash.replace("--platform per", "list --fol")).stdout == "\n"
    assert launch.run("fish", "--no-config", "-c", "source ./fish; complete -C 'launch logs --fol'").stdout.startswith("--follow")
    launch.run("zsh", "-fc", zsh.replace("--platform per", "logs --fol").replace("perlmutter", "--follow"), timeout=30)


def test_the_manual_lists_the_settings_as_they_are(launch):
    assert launch("help", "markdown").stdout in (ROOT / "docs/settings.md").read_text()
