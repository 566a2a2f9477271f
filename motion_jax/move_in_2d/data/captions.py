"""The table that says what happens in each take or video."""

import fnmatch
import itertools
import math
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from motion_jax.data.humanml3d.texts import read_texts
from motion_jax.data.splits import SPLITS, split_groups
from motion_jax.data.takes import Skipped, Take
from motion_jax.files.errors import InputError, warn
from motion_jax.files.folders import find_files
from motion_jax.files.tables import number_in, read_table
from motion_jax.files.text import folded

_OPTIONAL = ("caption", "description", "action", "subject", "split", "span", "emphasis")
_SPLIT_NAMES = {"": "", "training": "train", "validation": "val"} | {s: s for s in SPLITS}
# A comma is a decimal mark, unless a span starts after it, as in 1-2,3-4.
_START = r"\d{1,9}(?:[.,]\d{1,20})?|\.\d{1,20}"
_STOP = r"\d{1,9}+(?:\.\d{1,20}+|,\d{1,20}+(?![-–.]))?|\.\d{1,20}+"
_SPAN = rf"(?<![\d.])({_START}) ?s? ?[-–] ?({_STOP})(?: ?s\b)?"
_OPPOSITES = {"left": "right", "right": "left", "clockwise": "counterclockwise"}
_PEOPLE = {
    person: pronoun
    for pronoun, people in {
        "his": "a man, he, he, the guy, a boy, the man, my father, a young man, a businessman, "
        "a tall man, the waiter, a policeman, my brother, a gentleman, the king",
        "her": "a woman, she, she, a girl, the lady, the woman, my mother, a young woman, "
        "the nurse, a little girl, my sister, an actress, the queen, the bride",
        "their": "someone, somebody, the person, a character, a figure, a teenager, the teacher, "
        "a worker, a friend, an adult, the doctor, a customer, a passenger, the coach, an actor, "
        "a stranger, the hero, a farmer, a guest, the guard, a toddler, a human, the chef",
    }.items()
    for person in people.split(", ")
}
_PLACES = (
    *("in the park", "in a room", "outside", "in the street", "indoors", "on the grass", "at home"),
    *("in the kitchen", "at the station", "in an office", "on the beach", "in the garden", "now"),
    *("near the door", "by the window", "in a hall", "on a stage", "in front of a house", "again"),
    *("at school", "in the gym", "on the pavement", "beside a tree", "for a moment", "in the sun"),
    *("in the living room", "next to the stairs", "on a field", "with a smile", "for the audience"),
)
_MOST_EMPHASIS = 100


class Label(NamedTuple):
    captions: tuple[str, ...]  # wordings of one meaning
    action: str  # the class for the classifier, or ""
    subject: str
    split: str  # or "", which leaves it open
    span: tuple[float, float] | None  # seconds within the take
    emphasis: float = 1.0  # multiplies its number of shots in training


def read_labels(path: Path, takes: Sequence[Take], skipped: Skipped) -> dict[Take, list[Label]]:
    """The takes that the table names. Rows for the same span of a take are joined.

    `path` may instead be a folder with a text file for each take.
    """
    labels = (
        _from_folder(path, takes, skipped) if path.is_dir() else _from_table(path, takes, skipped)
    )
    if not labels:
        raise InputError(f"{path} names none of the files, such as {takes[0].name}.")
    for take in (take for take in takes if take not in labels):
        skipped.add("no caption", take.name)
    return {take: labels[take] for take in takes if take in labels}


def _from_table(path: Path, takes: Sequence[Take], skipped: Skipped) -> dict[Take, list[Label]]:
    names: dict[str, list[Take]] = {}
    for take in takes:
        for spelling in _spellings(take):
            names.setdefault(spelling, []).append(take)
    labels: dict[Take, dict[object, Label]] = {}
    rows = read_table(path, ("clip",), _OPTIONAL, {"span": "seconds"}, noticed=["start"])
    if any(row["start"] and not row["span"] for _, row in rows):
        warn(f"{path}: start and end are not used. Give seconds in a column span, such as 2-5.")
    for line, row in rows:
        where = f"{path}, line {line}"
        named = _named(row["clip"], names, where)
        if not named:
            skipped.add("captioned but not found", f"{row['clip']} in line {line}")
        for label in _labels(row, where):
            for take in named:
                own = labels.setdefault(take, {})
                own[label.span] = _joined(
                    own.get(label.span, label), label, f"{where}: {take.name}"
                )
    return {take: list(own.values()) for take, own in labels.items()}


def _from_folder(folder: Path, takes: Sequence[Take], skipped: Skipped) -> dict[Take, list[Label]]:
    """A take's file has its name, with as many of its folders as both share."""
    files = {
        folded(path.relative_to(folder).with_suffix("").as_posix()): path
        for path in find_files(folder, [".txt"])
    }
    labels = {}
    for take in takes:
        names = _spellings(take) & files.keys()
        if texts := read_texts(files[max(names, key=len)], skipped) if names else {}:
            labels[take] = [Label(words, "", "", "", span) for span, words in texts.items()]
    return labels


def _spellings(take: Take) -> set[str]:
    """With any number of its folders, and with or without its suffix. An animation follows its
    file's name as if that were its folder, or stands alone."""
    parts = PurePosixPath(folded(take.path.absolute().as_posix())).parts
    paths = [PurePosixPath(*parts[start:]) for start in range(len(parts))]
    files = {str(spelling) for path in paths for spelling in (path, path.with_suffix(""))}
    if take.animation is None:
        return files
    own = folded(PurePosixPath(take.name).name)
    return {own, *(f"{file}/{own}" for file in files)}


def _named(cell: str, names: dict[str, list[Take]], where: str) -> list[Take]:
    """A cell is one file's name, or else patterns with spaces between them, which all match."""
    cell = str(PurePosixPath(folded(cell).replace("\\", "/")))
    if len(names.get(cell, ())) > 1:
        first, second = names[cell][:2]
        lacking = "suffix" if first.path.parent == second.path.parent else "folder"
        raise InputError(
            f"{where}: '{cell}' could be {first.name} or {second.name}. Add its {lacking}."
        )
    if cell in names:
        return names[cell]
    matches = [
        [name for name in fnmatch.filter(names, pattern) if name.count("/") == pattern.count("/")]
        for pattern in cell.split()
    ]
    found = (take for own in matches for name in own for take in names[name])
    return list(dict.fromkeys(found)) if all(matches) else []


def _joined(old: Label, new: Label, where: str) -> Label:
    facts = {}
    for key in ("action", "subject", "split"):
        before, now = getattr(old, key), getattr(new, key)
        if before and now and folded(before) != folded(now):
            raise InputError(f"{where} has the {key} '{now}' here, and '{before}' above. Keep one.")
        facts[key] = before or now
    wordings = tuple(dict.fromkeys(old.captions + new.captions))
    emphasis = new.emphasis if old.emphasis == 1 else old.emphasis
    return old._replace(captions=wordings, emphasis=emphasis, **facts)


def _labels(row: dict[str, str], where: str) -> Iterator[Label]:
    wordings = (row["caption"] or row["description"]).split(" / ")
    captions = tuple(" ".join(wording.split()) for wording in wordings if wording.strip())
    if not captions:
        raise InputError(f"{where}: no caption. Give a column named caption, and fill it.")
    if (split := _SPLIT_NAMES.get(row["split"].lower())) is None:
        raise InputError(f"{where}: the split is '{row['split']}'. Give {', '.join(SPLITS)}.")
    typed = " ".join(row["span"].split())
    spans: list[Any] = [tuple(map(number_in, ends)) for ends in re.findall(_SPAN, typed)]
    is_unclear = re.sub(_SPAN, "", typed).strip(" ,;") or re.search(r"\d,\d+,\d", typed)
    if is_unclear or any(start >= stop for start, stop in spans):
        raise InputError(f"{where}: the span is '{row['span']}'. Give seconds, such as 2-5 8.5-12.")
    emphasis = number_in(row["emphasis"] or "1")
    if emphasis is None or not 0 < emphasis <= _MOST_EMPHASIS:
        raise InputError(
            f"{where}: the emphasis is '{row['emphasis']}'. Give a number over 0, and at most "
            f"{_MOST_EMPHASIS}."
        )
    for span in spans or [None]:
        yield Label(captions, folded(row["action"]), row["subject"], split, span, emphasis)


def mirrored(caption: str) -> str:
    def other(side: re.Match) -> str:
        return _OPPOSITES.get(side[0].lower(), "clockwise")

    sides = r"\b(left|right|((anti|counter)[- ]?)?clockwise)(?=\b|ward)"
    return re.sub(sides, other, caption, flags=re.IGNORECASE)


def with_other_people(captions: Sequence[str]) -> list[str]:
    """Each caption four times, since who acts, and where, must not change the act."""
    return [wording for caption in captions for wording in (caption, *_reworded(caption))]


def _reworded(caption: str) -> list[str]:
    if not (start := re.match(r"a person\b", caption, re.IGNORECASE)):
        return [caption] * 3
    # Both sides of an action get the same people, so that only the side tells them apart.
    generator = np.random.default_rng(zlib.crc32(min(caption, mirrored(caption)).encode()))
    wordings = [
        person + re.sub(r"\btheir\b", _PEOPLE[person], caption[start.end() :])
        for person in generator.choice(list(_PEOPLE), 3, replace=False).tolist()
    ]
    places = generator.choice(_PLACES, 2, replace=False)
    return [
        wordings[0],
        *(f"{w.rstrip('.')} {p}" for w, p in zip(wordings[1:], places, strict=True)),
    ]


def with_splits(
    labels: dict[Take, list[Label]],
    subject_of: Callable[[Take], str],
    val: Collection[str] | None,
    test: Collection[str] | None,
) -> dict[Take, list[Label]]:
    """Gives every label a subject and a split. Where some have a split, a blank is training."""
    spellings: dict[str, str] = {}

    def subject(take: Take, label: Label) -> str:
        name = label.subject or subject_of(take)
        return spellings.setdefault(folded(name), name)

    labels = {
        take: [label._replace(subject=subject(take, label)) for label in own]
        for take, own in labels.items()
    }
    every = [label for own in labels.values() for label in own]
    if any(label.split for label in every):
        if val or test:
            raise InputError(
                "The captions name the splits, so subjects cannot be held out as well."
            )
        val = test = ()
    split_of = split_groups({label.subject for label in every}, val, test)
    labels = {
        take: [label._replace(split=label.split or split_of[label.subject]) for label in own]
        for take, own in labels.items()
    }
    _check_held_out(labels)
    return labels


def _check_held_out(labels: dict[Take, list[Label]]) -> None:
    for take, own in labels.items():
        for first, second in itertools.combinations(own, 2):
            starts, stops = zip(
                *(one.span or (0, math.inf) for one in (first, second)), strict=True
            )
            if first.split != second.split and max(starts) < min(stops):
                raise InputError(
                    f"The captions put the same frames of {take.name} in {first.split} and "
                    f"{second.split}. Give them one split."
                )
    subjects = {
        s: {one.subject for own in labels.values() for one in own if one.split == s} for s in SPLITS
    }
    if shared := subjects["train"] & subjects["test"]:
        warn(f"These subjects are in both training and test: {', '.join(sorted(shared)[:10])}.")
