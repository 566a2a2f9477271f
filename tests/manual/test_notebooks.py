"""Runs each notebook from top to bottom, with fewer steps, as on Colab with every box ticked."""

import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image

from motion_jax import write_motion
from motion_jax.assets import SAMPLE_SCENE
from motion_jax.training import read_metrics

FOLDER = Path(__file__).parents[2] / "notebooks"
MODELS = ["humos", "lpn", "move_in_2d"]
COLAB = """
import sys, unittest.mock
colab = sys.modules["google.colab"] = unittest.mock.Mock(__spec__=None)
colab.files.upload.return_value = {{{upload!r}: b""}}
"""


def read(model):
    return nbformat.read(FOLDER / f"{model}.ipynb", as_version=4)


@pytest.mark.parametrize("model", MODELS)
def test_no_output_is_committed(model):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in read(model).cells)


def test_all_install_alike():
    assert len({read(model).cells[2].source for model in MODELS}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_a_notebook_runs(model, tmp_path, sample, request, monkeypatch):
    if model == "move_in_2d":
        request.getfixturevalue("generator")
        Image.open(SAMPLE_SCENE).resize((300, 400)).save(upload := tmp_path / "my photo.png")
    else:
        write_motion(sample[: 240 if model == "lpn" else 40], upload := tmp_path / "my take.bvh")
    notebook = read(model)
    for cell in notebook.cells:
        cell.source = re.sub(r"STEPS = \d+", "STEPS = 2", cell.source)
        cell.source = re.sub("(UPLOAD|ON_DRIVE) = False", r"\1 = True", cell.source)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(COLAB.format(upload=upload.name)))
    if model == "lpn":  # As after a disconnect, when the take does not come out the same.
        training = next(cell.source for cell in notebook.cells if "mj.train(" in cell.source)
        again = 'take = home / "stand_in.bvh"\n' + training.replace("STEPS = 2", "STEPS = 3")
        notebook.cells.append(nbformat.v4.new_code_cell(again))
    monkeypatch.setenv("JUPYTER_PATH", f"{sys.prefix}/share/jupyter")  # This Python's kernel
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")
    NotebookClient(notebook, timeout=None).execute(cwd=str(tmp_path))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {"text/html", "image/png"} <= {kind for one in outputs for kind in one.get("data", ())}
    home = tmp_path / "drive/MyDrive/motion-jax-work"
    assert read_metrics(home / "runs" / model)[-1]["step"] == (3 if model == "lpn" else 2)
    assert list(home.glob("my_*/bundle.json")) and list(home.glob("*.glb"))
    if model == "humos":
        printed = "".join(output.get("text", "") for output in outputs)
        before, after = map(float, re.search(r"before: (\S+) cm after: (\S+) cm", printed).groups())
        assert after < 1 < 10 < before
