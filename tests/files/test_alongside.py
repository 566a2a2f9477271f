import threading

import jax
import pytest

from motion_jax.files.alongside import alongside, has_abandoned_job
from tests.test_imports import run_without


def test_both_jobs_run_at_once_and_keep_their_order():
    meeting = threading.Barrier(2, timeout=60)

    def job():
        meeting.wait()
        return threading.get_ident()

    first, second = alongside(job, job)
    assert first == threading.get_ident() != second


def test_either_error_is_raised_and_the_first_one_wins():
    with pytest.raises(KeyError):
        alongside(lambda: 1, lambda: {}[0])
    with pytest.raises(IndexError):
        alongside(lambda: [][0], lambda: {}[0])


def test_ctrl_c_does_not_wait_for_the_second_job():
    def interrupted():
        raise KeyboardInterrupt

    release = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        alongside(interrupted, lambda: release.wait(60))
    assert has_abandoned_job()
    release.set()


def test_the_second_job_has_the_callers_jax_settings():
    def settings():
        return jax.config.jax_default_device, jax.config.jax_default_matmul_precision

    device = jax.devices()[-1]
    with jax.default_device(device), jax.default_matmul_precision("highest"):
        assert alongside(settings, settings) == ((device, "highest"),) * 2


def test_python_waits_for_an_abandoned_job_before_it_shuts_down():
    job = "lambda: (time.sleep(0.2), print('done'))"
    code = f"import time; from motion_jax.files.alongside import started; started({job})"
    assert run_without([], code).stdout == "done\n"
