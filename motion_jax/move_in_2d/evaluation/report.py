"""Scores models beside real clips: by the classifier, by placement and movement, and by a judge."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from motion_jax.body.loading import BodyLike, as_body
from motion_jax.data.takes import Sources, listed
from motion_jax.files.errors import InputError, warn
from motion_jax.files.locations import cache_folder, expanded
from motion_jax.files.text import printable
from motion_jax.move_in_2d.conditions import measure_extras
from motion_jax.move_in_2d.data.batches import floor_map
from motion_jax.move_in_2d.data.dataset import has_scenes, stored_picture
from motion_jax.move_in_2d.evaluation import metrics
from motion_jax.move_in_2d.evaluation.cases import (
    Attempt,
    Case,
    HeldOutShots,
    held_out_shots,
    results_in,
    save_pairs,
    shots_of,
)
from motion_jax.move_in_2d.evaluation.judge import Judge
from motion_jax.move_in_2d.evaluation.recognition import Classifier, train_classifier
from motion_jax.move_in_2d.floor.ground import Floor, steps_on_floor
from motion_jax.move_in_2d.inference import MoveIn2d
from motion_jax.render import overlay
from motion_jax.render.report import Report, score_table
from motion_jax.training.task import stacked

REAL, TRAINING = "real", "real, training"
_ERRORS = ("pelvis_error_px", "row_error_px", "ground_error_m")
_AT_ONCE = 32
_JUDGED, _JUDGED_SIDE = 20, 768

Method = Callable[[int], Sequence[Attempt]]  # from a seed to an attempt for each case


def evaluate(
    models: Mapping[str, MoveIn2d],
    data: str,
    split: str = "test",
    *,
    body: BodyLike | None = None,
    clips: int | None = None,
    seeds: int = 20,
    classifier: str | Path | None = None,
    judge: str | None = None,
    judge_model: str = "gpt-4o",
    write_pairs: str | Path | None = None,
    results: Sources = (),
) -> Report:
    """The evaluator of the registry. docs/move_in_2d.md explains the options."""
    asked = Judge(judge, judge_model) if judge else None
    test = held_out_shots(models, data, as_body(body), split, clips)
    if write_pairs:
        save_pairs(test, expanded(write_pairs))
        facts = {
            "dataset": test.data.notes["fingerprint"],
            "split": split,
            "clips": len(test.cases),
        }
        return Report(facts, f"{write_pairs}: {len(test.cases)} scenes and their prompts")
    for model in models.values():  # A missing config is told before the classifier trains.
        measure_extras(model.config.extra_conditions, test.cases[0].real, test.cases[0].clip)
    others = {f"{path}/": results_in(path, test) for path in map(expanded, listed(results))}
    folder = expanded(classifier) if classifier else cache_folder() / "classifiers"
    scores = score_methods(test, folder, seeds, others, asked)
    title = (
        f"{scores['clips']} {split} clips, {scores['seen_prompts']} with a prompt from training. "
        f"Classifier {scores['classifier'] or 'none'}; 95% intervals over {seeds} seeds."
    )
    tables = (f"\n{printable(name)}\n{score_table(own)}" for name, own in scores["actions"].items())
    return Report(scores, "\n".join([title, score_table(scores["methods"]), *tables]))


def score_methods(
    test: HeldOutShots,
    classifiers: Path,
    seeds: int = 20,
    results: Mapping[str, Sequence[Attempt]] | None = None,
    judge: Judge | None = None,
) -> dict[str, Any]:
    """`classifiers` is the folder that keeps the classifier's run. `results` are other tools'."""
    training, fingerprint = test.data.clips["train"], test.data.notes["fingerprint"]
    methods: dict[str, Method] = {
        REAL: lambda _: [Attempt(case.real, case.camera) for case in test.cases]
    }
    recognition = None
    if test.has_actions:
        classes = _classes(test)
        classifier = train_classifier(training, classes, fingerprint, test.config, classifiers)
        labels = np.array([classes.index(case.action) for case in test.cases])
        recognition, methods[TRAINING] = (
            _Recognition(test, classifier, labels),
            _training_clips(test),
        )
    else:
        warn(
            f"The {test.split} split has fewer than two actions to tell apart, so there is no FID, "
            "accuracy, diversity or multimodality. For those, give the captions an `action` column."
        )
    scorer = _Scorer(test, recognition)
    for name, model in test.models.items():
        methods[name] = functools.partial(_generated, test, model, False)
        if model.config.network.get("scene") != "none" and has_scenes(test.data.notes):
            methods[f"{name}, shuffled scenes"] = functools.partial(_generated, test, model, True)
    methods |= {
        name: functools.partial(_given, attempts) for name, attempts in (results or {}).items()
    }

    rows: dict[str, dict[str, Any]] = {}
    actions = {}
    for name, method in methods.items():
        runs, judged = [], {}
        for seed in tqdm(range(seeds), name, unit="seed"):
            attempts = method(seed)
            runs.append(scorer.score(attempts, np.random.default_rng(seed)))
            if judge and not seed and all(attempt.camera for attempt in attempts):
                judged = judge.scores(_pictures(test, attempts))
        for key in () if has_scenes(test.data.notes) else ("judge_scene", "judge_total"):
            judged.pop(key, None)
        rows[name] = {
            key: _over_seeds([run[0][key] for run in runs]) for key in runs[0][0]
        } | judged
        means = {key: np.mean([run[1][key] for run in runs], 0) for key in runs[0][1]}
        present = sorted({case.action for case in test.cases})
        actions[name] = {
            a: {k: float(v[i]) for k, v in means.items()} for i, a in enumerate(present)
        }
    for key in rows[REAL].keys() & {"fid", *_ERRORS}:  # They are measured from these very clips.
        rows[REAL][key] = None
    keys = dict.fromkeys(key for row in rows.values() for key in row)
    known = {caption for clip in training for caption in clip["captions"].split("\n")}
    return {
        "dataset": fingerprint,
        "split": test.split,
        "clips": len(test.cases),
        "seen_prompts": sum(case.prompt in known for case in test.cases),
        "classifier": recognition and recognition.classifier.identity,
        "seeds": seeds,
        "methods": {name: keys | row for name, row in rows.items()},
        "actions": {
            name: actions[name] for name in (REAL, *test.models, *(results or ())) if recognition
        },
    }


def _classes(test: HeldOutShots) -> list[str]:
    """All of the split's, so that scoring fewer clips needs no other classifier."""
    wanted, known = (
        {c["action"] for c in test.data.clips[s]} - {""} for s in (test.split, "train")
    )
    if missing := wanted - known:
        raise InputError(
            f"No training clip has the action '{min(missing)}', so it cannot be learned."
        )
    return sorted(wanted)


def _over_seeds(values: Sequence[float]) -> dict[str, float | None]:
    return metrics.interval(values if np.ptp(values) else values[:1])


def _given(attempts: Sequence[Attempt], seed: int) -> Sequence[Attempt]:
    return attempts


def _training_clips(test: HeldOutShots) -> Method:
    """Training clips of the same actions, which show how low an FID can be."""
    by_action = collections.defaultdict(list)
    for case in shots_of(test.data, "train", test.config, test.body):
        by_action[case.action].append(case.real)

    def draw(seed: int) -> list[Attempt]:
        generator, pools = np.random.default_rng(seed), (by_action[c.action] for c in test.cases)
        return [Attempt(pool[generator.integers(len(pool))], None) for pool in pools]

    return draw


def _generated(test: HeldOutShots, model: MoveIn2d, shuffles: bool, seed: int) -> list[Attempt]:
    """As the model places them, with none of `generate`'s help. Only the scenes differ between
    the shuffled clips and the others."""
    cases, count, attempts = test.cases, len(test.cases), []
    scenes = np.random.default_rng(seed).permutation(count) if shuffles else np.arange(count)
    for first in range(0, count, _AT_ONCE):
        rows = np.minimum(first + np.arange(min(_AT_ONCE, count)), count - 1)
        text = np.stack([cases[row].text for row in rows])
        scene = np.stack([cases[row].scene["features"] for row in scenes[rows]])
        frames = np.array([len(cases[row].real) for row in rows])
        key = jax.random.fold_in(jax.random.key(seed), first)
        own = model.config.extra_conditions
        extras = stacked([measure_extras(own, cases[row].real, cases[row].clip) for row in rows])
        shown = ((cases[row].scene, cases[row].camera) for row in scenes[rows])
        extras["floor"] = np.stack([floor_map(s, c.rotation, c.position) for s, c in shown])
        made = model.sample(key, text, scene, frames, extras)
        for case, features in zip(cases[first:], made, strict=False):
            motion, rotation, position = model.decode(features, test.body)
            camera = dataclasses.replace(case.camera, rotation=rotation, position=position)
            attempts.append(Attempt(motion, camera))
    return attempts


class _Recognition:
    """The scores that need the classifier."""

    def __init__(self, test: HeldOutShots, classifier: Classifier, labels: np.ndarray) -> None:
        self.classifier, self.labels = classifier, labels
        self.real, guesses = classifier([case.real.poses for case in test.cases])
        accuracy = metrics.class_means(guesses == labels, labels).mean()
        if accuracy <= 1 / max(len(np.unique(labels)), 2) + 1e-9:
            warn(
                f"The classifier names the action in {accuracy:.0%} of the real clips, which is no "
                "better than chance. So FID, accuracy, diversity and multimodality mean nothing. "
                "Train it on more clips, or for more classifier.epochs."
            )
        count, width = self.real.shape
        if count <= width:
            warn(f"FID needs more than {width} clips to be sound, and has {count}.")

    def score(
        self,
        attempts: Sequence[Attempt],
        movement: Mapping[str, np.ndarray],
        generator: np.random.Generator,
    ) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        """Scores over all the attempts, and some for each action."""
        features, guesses = self.classifier([attempt.motion.poses for attempt in attempts])
        hits = 100.0 * (guesses == self.labels)
        each = {"accuracy_percent": hits, **movement}
        by_action = {key: metrics.class_means(values, self.labels) for key, values in each.items()}
        scores = {
            "fid": metrics.fid(self.real, features),
            "accuracy_percent": hits.mean(),
            "balanced_accuracy_percent": by_action["accuracy_percent"].mean(),
            "diversity": metrics.diversity(features, generator),
            "multimodality": metrics.multimodality(features, self.labels, generator),
        }
        return scores, by_action


class _Scorer:
    def __init__(self, test: HeldOutShots, recognition: _Recognition | None) -> None:
        self.test, self.recognition = test, recognition
        self.real_joints = [c.camera.to_camera_space(c.real.joints(test.body)) for c in test.cases]

    def score(
        self, attempts: Sequence[Attempt], generator: np.random.Generator
    ) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        """With no actions to group them by, the scores of movement are among the overall ones."""
        joints = [attempt.motion.joints(self.test.body) for attempt in attempts]
        movement = _columns([metrics.movement(j, self.test.config.fps) for j in joints])
        if self.recognition:
            scores, by_action = self.recognition.score(attempts, movement, generator)
        else:
            scores, by_action = {key: values.mean() for key, values in movement.items()}, {}
        if has_scenes(self.test.data.notes) and all(attempt.camera for attempt in attempts):
            rows = zip(attempts, joints, self.real_joints, self.test.cases, strict=True)
            places = [metrics.placement(_seen(t, j, c), real, c.camera) for t, j, real, c in rows]
            scores |= {key: values.mean() for key, values in _columns(places).items()}
            if self.test.data.notes.get("has_floors"):
                scores["on_floor_percent"] = self._on_floor(attempts, joints)
        return scores, by_action

    def _on_floor(self, attempts: Sequence[Attempt], joints: Sequence[np.ndarray]) -> float:
        rows, fps = zip(attempts, joints, self.test.cases, strict=True), self.test.config.fps
        floors = ((j, Floor(c.scene["floor"], a.camera or c.camera)) for a, j, c in rows)
        steps = np.concatenate([steps_on_floor(*pair, fps) for pair in floors])
        return 100 * steps.sum() / max(len(steps), 1)


def _columns(rows: Sequence[Mapping[str, float]]) -> dict[str, np.ndarray]:
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def _seen(attempt: Attempt, joints: np.ndarray, case: Case) -> np.ndarray:
    """In the space of the case's camera. Under another lens, the pelvis keeps its pixel."""
    assert attempt.camera
    seen = attempt.camera.to_camera_space(joints)
    ratio = (
        case.camera.focal / case.camera.centre[0] * attempt.camera.centre[0] / attempt.camera.focal
    )
    return seen + seen[:, :1] * [0, 0, ratio - 1]


def _pictures(test: HeldOutShots, attempts: Sequence[Attempt]) -> Iterator[tuple[str, Image.Image]]:
    """The middle frames of some attempts, over their scenes."""
    for index in np.unique(np.linspace(0, len(attempts) - 1, _JUDGED).astype(int)):
        (motion, camera), case = attempts[index], test.cases[index]
        assert camera
        photo = overlay.fitted(stored_picture(case.scene), _JUDGED_SIDE)
        middle = motion[len(motion) // 2 :][:1]
        yield case.prompt, next(overlay.draw_frames(middle, test.body, camera, photo))
