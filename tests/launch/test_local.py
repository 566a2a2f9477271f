import os
import signal

import pytest

LOCAL = ["local", "--processes=2", "--config=lpn:debug", "--workdir=run"]


def test_processes_share_a_loopback_coordinator(world, awkward):
    assert world.launch(*LOCAL, "--cpu-devices=3", f"--config.note={awkward}")[0] == 0
    (first,), (second,) = world.starts(0), world.starts(1)
    assert second["flags"] == first["flags"] | {"--process": "1"}
    assert first["flags"]["--coordinator"].startswith("127.0.0.1:")
    assert (first["flags"]["--processes"], first["flags"]["--config.note"]) == ("2", awkward)
    assert (second["env"]["JAX_PLATFORMS"], second["env"]["JAX_NUM_CPU_DEVICES"]) == ("cpu", "3")


def test_the_visible_gpus_are_split(world):
    assert world.launch(*LOCAL, "--gpus=2", CUDA_VISIBLE_DEVICES="4,5,7,6")[0] == 0
    assert [world.starts(i)[0]["env"]["CUDA_VISIBLE_DEVICES"] for i in (0, 1)] == ["4,5", "7,6"]
    assert "4 GPUs are needed" in world.launch(*LOCAL, "--gpus=2", CUDA_VISIBLE_DEVICES="0,1")[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_and_ends_the_grid(world, number):
    launcher = world.start(*LOCAL, "--seeds=0,1", plan=[["wait", "wait"]])
    world.wait_for_trainers()
    os.killpg(launcher.pid, number)  # as a terminal does
    assert world.end(launcher)[0] == 143
    assert (world.saved(), len(world.starts())) == (2, 1)


def test_a_failure_ends_the_other_processes_but_not_the_grid(world):
    assert world.launch(*LOCAL, "--seeds=0,1", plan=[["hang", 7]])[0] == 7
    hung, later = world.starts()
    assert later["flags"]["--workdir"] == "run/seed=1"
    with pytest.raises(ProcessLookupError):
        os.kill(hung["pid"], 0)
