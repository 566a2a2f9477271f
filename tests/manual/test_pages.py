"""Runs each page's commands and code in order, on stand-ins and at a small size."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from motion_jax.cli import shared
from motion_jax.cli.main import build_parser
from tests.manual.stand_ins import ROOT, provide

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
RUN_HERE = [page for page in PAGES if page.stem != "changing"]  # test_recipes.py runs that one.
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ONE_STEP = "steps=1 batch_size=8"
PLAIN = "encoders.text=plain encoders.scene=plain"
SMALLER = {
    "humos:paper": "frames=8 network.layers=1 autoencoder_fraction=1",
    "humos:small": "frames=8 network.layers=1",
    "my_config.py": "frames=8 network.layers=1",
    "move_in_2d:small": f"{PLAIN} network.layers=1 classifier.epochs=1",
}


def commands(block):
    """The words of each command, as a shell expands them."""
    shown = "\n".join(
        line if re.match(r"\w+=", line) else f"printf '%s\\0' {line}\necho"
        for line in re.split(r"\n| && ", block.replace("\\\n", ""))
        if line.strip()
    )
    printed = subprocess.run(["bash", "-fec", shown], capture_output=True, text=True, check=True)
    return [line.split("\0")[:-1] for line in printed.stdout.splitlines()]


def smaller(words):
    """Flags that make a command quick."""

    def keys(text):
        return [f"--config.{pair}" for pair in text.split()]

    match words:
        case ["train", "--config", name, *_] if name in SMALLER or ":small" in name:
            return keys(f"{ONE_STEP} {SMALLER.get(name, '')}")
        case ["plan", *_]:
            return ["--simulate", "--topology=v5e-4", "--config=lpn:debug"]
        case ["prepare", "staged", *_]:
            return ["--views=20", "--shots=4", *keys(PLAIN)]
        case ["prepare", "videos", *_]:
            return ["--min-seconds=0.3", *keys(PLAIN)]
        case ["prepare", "humanml3d" | "motions", *_] if "--config" not in words:
            return keys(PLAIN) if "humanml3d" in words or "--captions" in words else []
        case ["add-style", *_]:
            return ["--steps=1"]
        # The first two need models that take hours to make, and the demo has its own test.
        case ["walk", "--model", name, *_] if name.startswith("runs/"):
            return None
        case ["evaluate", "move_in_2d:small", *_] | ["demo", *_]:
            return None
        case ["walk", *_] if "--loop" in words:
            return ["--seconds=4"]
        case ["walk", *_] if "--out" in words:
            return ["--seconds=0.2"]
        case ["generate", *_] if {"--then", "--to", "--seat", "--edit"} & {*words}:
            return []
        case ["generate", *_] if "then" not in " ".join(words):
            return ["--seconds=0.5"]
        case ["evaluate", *_] if "--plots" not in words:
            return ["--clips=2"]
    return []


def run(words, cli):
    program, *rest = words
    if Path(program).name == "motion-jax":
        if (flags := smaller(rest)) is None:
            build_parser().parse_args(rest)
            return
        for before, word in zip(words, rest, strict=False):
            if before not in ("--out", "--workdir"):
                provide(word.partition("--config.data=")[2] or word)
        status, _, errors = cli(*rest, *flags)
        assert status == 0, f"{words}: {errors}"
    elif rest[:2] == ["-m", "launch"]:
        for word in rest:
            provide(word.partition("--config.data=")[2] or word)
        settings = os.environ | {"PYTHONPATH": str(ROOT)}
        subprocess.run([sys.executable, *rest, "--dry-run"], check=True, env=settings)
    elif program == "python" and rest[0] == "-m":
        check_flags(rest[1], rest[2:])
    elif program.startswith(("benchmarks/", ".ci/")):
        subprocess.run(["bash", "-n", ROOT / program], check=True)
    else:  # Installing and testing, which .ci/run does.
        assert Path(program).name in ("python3", "pip", "pytest", "source"), words


def check_flags(module, words):
    source = ROOT / module.replace(".", "/")
    source = source / "__main__.py" if source.is_dir() else source.with_suffix(".py")
    known = source.read_text() + (ROOT / "benchmarks/timing.py").read_text()
    flags = {word.partition("=")[0] for word in words if re.match(r"--(?!config\.)", word)}
    assert [flag for flag in flags if f'"{flag}"' not in known] == []


def execute(code, names):
    if file := re.match(r"# (\w+\.py)\n", code):
        Path(file[1]).write_text(code)
    else:
        for text in re.findall(r'"([^"\n]+)"', code):
            provide(text)
        exec(code, names)


def stop_serving(address):
    raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::motion_jax.files.errors.InputWarning")
@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.stem)
def test_a_page_runs(page, tmp_path, monkeypatch, cli, request):
    from IPython.core.interactiveshell import InteractiveShell

    blocks, names = BLOCK.findall(page.read_text()), {}
    if any("generate" in code for _, code in blocks):
        request.getfixturevalue("generator")
    if any("--playable" in code for _, code in blocks):
        request.getfixturevalue("node_modules")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shared, "announce", stop_serving)
    monkeypatch.setattr("IPython.get_ipython", lambda: InteractiveShell)
    for language, code in blocks:
        if language == "python":
            execute(code, names)
        for words in commands(code) if language == "sh" else ():
            run(words, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https:)([^)"]+)', BLOCK.sub("", page.read_text())):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        titles = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], (
            target
        )
