"""The user's variables against an image's own. The engines are stand-ins, whose image sets MODE."""
import json

import pytest
from conftest import reports

ENGINES = ["apptainer", "singularity", "shifter", "podman-hpc"]


def with_engine(launch, engine):
    """The user on a machine that has only this engine."""
    launch.only("bash", "env", "nice", "printenv", "taskset")
    launch.stand_in("containers", engine)
    return launch


@pytest.mark.parametrize("engine", ENGINES)
def test_env_beats_the_image_and_stays_text(launch, engine):
    variables = ["--env", "MODE=mine", "--env", "TEXT=$HOME, and $(echo)", "--env", "EMPTY="]
    result = with_engine(launch, engine)("--image", "image.sif", *variables, "1", "printenv", "MODE", "TEXT", "EMPTY")
    assert result.stdout == "mine\n$HOME, and $(echo)\n\n"


def test_env_beats_the_image_without_ranks(launch):
    with_engine(launch, "apptainer")
    result = launch("--image", "image.sif", "--runtime", "none", "--env", "MODE=mine", "1", "printenv", "MODE")
    assert result.stdout == "mine\n"


@pytest.mark.parametrize("engine", ["apptainer", "shifter"])
def test_each_task_of_a_farm_gets_its_own_value(launch, engine):
    with_engine(launch, engine)
    result = launch("--image", "image.sif", "--grid", "m=a,b", "--env", "MODE=%%m%%", "1", "printenv", "MODE")
    assert result.stdout == "a\nb\n"


def test_each_part_gets_its_own_value(launch):
    with_engine(launch, "apptainer")
    parts = ["1", "./report.py", ":", "1", "--env", "MODE=second", "./report.py"]
    found = reports(launch("together", "--image", "image.sif", *parts).stdout)
    assert [rank["env"]["MODE"] for rank in found] == ["the image's", "second"]


def test_no_gpu_hides_the_gpus_under_shifter(launch):
    result = with_engine(launch, "shifter")("--image", "image.sif", "--no-gpu", "1", "printenv", "CUDA_VISIBLE_DEVICES")
    assert result.stdout == "\n"


def test_the_node_and_not_the_plan_decides_the_gpu_option(launch):
    launch.stand_in_schedulers()
    launch.stand_in("containers", "apptainer")
    result = launch("--platform", "lsf", "--image", "image.sif", "1", "./report.py", env={"ROCR_VISIBLE_DEVICES": "0"})
    [rank] = reports(result.stdout)
    assert "--rocm" in json.loads(rank["env"]["ENGINE_WORDS"])
