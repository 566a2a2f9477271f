"""Commands as whole processes, which is when they keep programs and spare imports."""

import os
import subprocess
import sys

import numpy as np
import pytest

from motion_jax import write_motion
from motion_jax.assets import SAMPLE_CLIP
from motion_jax.formats import read_bvh
from motion_jax.lpn import walk
from tests.test_imports import run_without


@pytest.mark.parametrize("command", ["convert", "score"])
def test_work_in_numpy_needs_no_jax(command, tmp_path):
    words = [command, str(SAMPLE_CLIP), *[str(tmp_path / "a.npz")] * (command == "convert")]
    code = f"from motion_jax.cli.main import main; sys.exit(main({[*words, '--end', '1']}))"
    result = run_without(["jax", "flax"], code)
    assert result.returncode == 0, result.stderr


def test_bodies_and_clips_are_pytrees_for_a_jax_that_is_imported_later():
    code = """
import numpy as np, motion_jax as mj
body = mj.load_body()
clip = mj.Motion(np.zeros((2, 22, 3)), np.zeros((2, 3)), 20, np.zeros(1), "male", "open")
assert "jax" not in sys.modules
import jax, flax.serialization as s
assert np.allclose(jax.jit(mj.Motion.joints)(clip, body), clip.joints(body), atol=1e-6)
back = s.from_bytes(body.replace(template=0 * body.template), s.to_bytes(body))
assert back.name == "open" and (back.template == body.template).all()
"""
    result = run_without([], code)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_runs_at_once_and_a_damaged_cache_give_the_same_clip(sample, tmp_path):
    write_motion(sample[:30], tmp_path / "in.npz")
    cache = tmp_path / "cache"
    own = {"XDG_CACHE_HOME": str(cache), "JAX_COMPILATION_CACHE_DIR": ""}

    def run(*names):
        words = [sys.executable, "-m", "motion_jax", "retarget", "in.npz", "--no-refine", "--out"]
        options = {"cwd": tmp_path, "env": os.environ | own, "stderr": subprocess.PIPE}
        for process in [subprocess.Popen([*words, name], **options) for name in names]:
            assert (process.communicate()[1], process.returncode) == (b"", 0)

    run("a.npz", "b.npz")
    entries = [path for path in cache.rglob("*move_windows*") if "atime" not in path.name]
    assert len(entries) == 2  # One is traced, and one compiled.
    for path in entries:
        path.write_bytes(path.read_bytes()[:100])
    run("c.npz")
    assert not [path for path in entries if path.exists() and path.stat().st_size == 100]
    a, b, c = (np.load(tmp_path / f"{name}.npz")["poses"] for name in "abc")
    assert (a == b).all() and (a == c).all()


@pytest.mark.parametrize(
    ("fault", "message"), [("InputError", "motion-jax: error: bad"), ("KeyError", "Traceback")]
)
def test_an_error_is_told_at_once_while_the_solvers_still_compile(fault, message, tmp_path):
    words = ["retarget", str(SAMPLE_CLIP), "--method=scale", f"--out={tmp_path / 'a.npz'}"]
    code = f"""
import os, threading
from motion_jax import InputError
from motion_jax.cli.main import main
from motion_jax.clip_files.reading import ClipReader
from motion_jax.physics import refinement
def fail(*_): raise {fault}("bad")
ClipReader.whole, refinement.prepare = fail, lambda body: threading.Event().wait()
os.environ["XDG_CACHE_HOME"] = {str(tmp_path)!r}
sys.argv[1:] = {words}
main()
"""
    result = run_without([], code)
    assert result.returncode == 1 and message in result.stderr


@pytest.mark.slow
def test_walk_keeps_its_traces_and_gives_what_python_does(tmp_path):
    words = [sys.executable, "-m", "motion_jax", "walk", "--style=Neutral", "--seconds=1"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([*words, "--out=a.bvh"], cwd=tmp_path, env=environment, check=True)
    kept = {path.name.partition("-")[0] for path in tmp_path.glob("motion-jax/traced/*")}
    assert {"standing", "_scan"} <= kept
    expected = walk("Neutral", seconds=1).translations
    np.testing.assert_allclose(read_bvh(tmp_path / "a.bvh").translations, expected, atol=1e-3)
