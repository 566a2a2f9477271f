"""The table that says what happens in each take or video."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from motion_jax.data.splits import SPLITS, split_groups
from motion_jax.data.takes import Skipped, Take
from motion_jax.files.errors import InputError
from motion_jax.files.text import read_table

_OPTIONAL = ("caption", "description", "action", "subject", "split", "span")
_SPLIT_NAMES = {"": "", "training": "train", "validation": "val"} | {s: s for s in SPLITS}
_SPAN = r"(\d+(?:[.,]\d+)?)\s*[-–]\s*(\d+(?:[.,]\d+)?)"
_PEOPLE = ("a person", "a man", "a woman", "someone")


class Label(NamedTuple):
    captions: tuple[str, ...]  # wordings of one meaning
    action: str  # the class for the classifier, or ""
    subject: str
    split: str  # or "", which leaves it open
    span: tuple[float, float] | None  # seconds within the take


def read_labels(path: Path, takes: Sequence[Take], skipped: Skipped) -> dict[Take, list[Label]]:
    """The takes that the table names. Rows that differ only in their wording are joined."""
    names: dict[str, list[Take]] = {}
    for take in takes:
        name = PurePosixPath(take.name.casefold())
        for spelling in {str(name), str(name.with_suffix("")), name.name, name.stem}:
            names.setdefault(spelling, []).append(take)
    labels: dict[Take, dict[Label, tuple[str, ...]]] = {}
    for line, row in read_table(path, ("clip",), _OPTIONAL):
        where = f"{path}, line {line}"
        named = _named(row["clip"], names, where)
        if not named:
            skipped.add("captioned but not found", f"{row['clip']} in line {line}")
        for label in _labels(row, where):
            for take in named:
                own, key = labels.setdefault(take, {}), label._replace(captions=())
                own[key] = tuple(dict.fromkeys(own.get(key, ()) + label.captions))
    if not labels:
        raise InputError(f"{path} names none of the files, such as {takes[0].name}.")
    for take in (take for take in takes if take not in labels):
        skipped.add("no caption", take.name)
    return {
        take: [label._replace(captions=captions) for label, captions in labels[take].items()]
        for take in takes
        if take in labels
    }


def _named(cell: str, names: dict[str, list[Take]], where: str) -> list[Take]:
    """A cell is one file's name, or else patterns with spaces between them."""
    cell = cell.casefold().replace("\\", "/")
    if len(names.get(cell, ())) > 1:
        first, second = (take.name for take in names[cell][:2])
        raise InputError(f"{where}: '{cell}' could be {first} or {second}. Add its folder.")
    matches = (name for pattern in cell.split() for name in fnmatch.filter(names, pattern))
    return names.get(cell) or list(dict.fromkeys(take for name in matches for take in names[name]))


def _labels(row: dict[str, str], where: str) -> Iterator[Label]:
    wordings = (row["caption"] or row["description"]).split(" / ")
    captions = tuple(" ".join(wording.split()) for wording in wordings if wording.strip())
    if not captions:
        raise InputError(f"{where}: no caption. Give a column named caption, and fill it.")
    if (split := _SPLIT_NAMES.get(row["split"].lower())) is None:
        raise InputError(f"{where}: the split is '{row['split']}'. Give {', '.join(SPLITS)}.")
    spans: list[Any] = [
        (float(start.replace(",", ".")), float(stop.replace(",", ".")))
        for start, stop in re.findall(_SPAN, row["span"])
    ]
    if re.sub(_SPAN, "", row["span"]).strip() or any(start >= stop for start, stop in spans):
        raise InputError(f"{where}: the span is '{row['span']}'. Give seconds, such as 2-5 8.5-12.")
    for span in spans or [None]:
        yield Label(captions, row["action"].casefold(), row["subject"], split, span)


def mirrored(caption: str) -> str:
    def other(side: re.Match) -> str:
        return "right" if side[0].lower() == "left" else "left"

    return re.sub(r"\b(left|right)(?=\b|ward)", other, caption, flags=re.IGNORECASE)


def with_other_people(captions: Sequence[str]) -> list[str]:
    """Each caption four times, with "a person" varied, since who acts must not change the act."""
    return [
        re.sub(r"^a person\b", person, caption, flags=re.IGNORECASE)
        for caption in captions
        for person in _PEOPLE
    ]


def with_splits(
    labels: dict[Take, list[Label]],
    subject_of: Callable[[Take], str],
    val: Collection[str] | None,
    test: Collection[str] | None,
) -> dict[Take, list[Label]]:
    """Gives every label a subject and a split. Where some have a split, a blank is training."""
    labels = {
        take: [label._replace(subject=label.subject or subject_of(take)) for label in own]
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
    return {
        take: [label._replace(split=label.split or split_of[label.subject]) for label in own]
        for take, own in labels.items()
    }
