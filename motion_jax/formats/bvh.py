"""The BVH text format, read as exporters write it. Units and axes stay as they are found."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import numpy as np

from motion_jax.files.atomic import atomic_file
from motion_jax.files.errors import InputError, warn
from motion_jax.files.limits import MAX_FPS, MAX_JOINTS, MIN_FPS, check_frames
from motion_jax.files.text import read_text
from motion_jax.geometry import rotations
from motion_jax.geometry.skeleton import Animation, Skeleton

_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "XYZ"]
_USUAL_ROTATIONS = ("Zrotation", "Xrotation", "Yrotation")
_MOTION = re.compile(r"^[ \t}]*(?=MOTION\s*(?:$|Frames))", re.IGNORECASE | re.MULTILINE)
_MOTION_HEADER = re.compile(
    r"MOTION\s+Frames\s*:?\s*(\d{1,12})\s+Frame\s*Time\s*:?[ \t]*(\S+)", re.IGNORECASE
)
# A name runs to the end of its line or to a brace, since it may hold spaces.
_TOKEN = re.compile(r"(?:ROOT|JOINT|End[ \t]*Site)\b[^{\n]*|[{}]|[^\s{}]+", re.IGNORECASE)
_RUN_TOGETHER = re.compile(r"(?<=[\d.])-")  # Fixed-width writers print 0.0-7.5.
_NO_FRAMES = re.compile(
    r"(?:MOTION\s*(?:Frames\s*:?\s*0+\s*(?:Frame\s*Time\s*:?[ \t]*\S*\s*)?)?)?\Z", re.IGNORECASE
)
_MAX_VALUE = 1e9
_USUAL_FPS = 30.0


def read_bvh(path: str | Path, fps: float | None = None) -> Animation:
    """Every frame of the file. `fps` replaces the rate that its Frame Time gives."""
    return _read(Path(path), fps, is_character=False)


def read_character(path: str | Path) -> Animation:
    """A file that is read for its skeleton, and so needs neither frames nor a usable rate.

    One without frames gives its zero pose.
    """
    return _read(Path(path), None, is_character=True)


def _read(path: Path, fps: float | None, is_character: bool) -> Animation:
    text = read_text(path)
    start = re.search(r"^[ \t]*(?:HIERARCHY\s+)?(?=ROOT\b)", text, re.IGNORECASE | re.MULTILINE)
    if start is None:
        raise InputError(f"{path} has no ROOT joint, so it is no BVH file.")
    motion = _MOTION.search(text, start.end())
    if motion is None and not is_character:
        raise InputError(f"{path} ends before its MOTION section. Copy or export it again.")
    end = motion.end() if motion else len(text)
    skeleton, channels = _Hierarchy(path, text, start.end(), end).parse()
    if is_character and _NO_FRAMES.match(text, end):
        identity = np.tile(np.eye(3), (1, len(channels), 1, 1))
        return Animation(skeleton, identity, skeleton.offsets[None], _USUAL_FPS)

    header = _MOTION_HEADER.match(text, end)
    if header is None:
        line = _line_at(text, end)
        raise InputError(
            f"{path}, line {line}: MOTION must be followed by Frames: and Frame Time:."
        )
    check_frames(int(header[1]), path)
    line = _line_at(text, header.end())
    if is_character and not _is_frame_time(_number(header[2])):
        fps = _USUAL_FPS
    fps = _frame_rate(header[2], f"{path}, line {line}") if fps is None else fps
    values = _read_rows(path, text[header.end() :], line, sum(map(len, channels)), int(header[1]))
    return _animate(skeleton, channels, values, fps)


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _number(word: str) -> float:
    """NaN for what is no number. Exporters that follow the locale write a decimal comma."""
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return np.nan


class _Hierarchy:
    """Parses the nested joints with an explicit stack, so that depth costs no recursion."""

    def __init__(self, path: Path, text: str, start: int, end: int) -> None:
        self.path, self.text, self.position = path, text, start
        self.tokens = _TOKEN.finditer(text, start, end)

    def fail(self, fault: str) -> NoReturn:
        line = _line_at(self.text, self.position)
        raise InputError(f"{self.path}, line {line}: {fault}. Mend it, or export the file again.")

    def take(self) -> str:
        token = next(self.tokens, None)
        if token is None:
            self.fail("the hierarchy ends before its braces close")
        self.position = token.start()
        return token[0].strip()

    def parse(self) -> tuple[Skeleton, list[list[int]]]:
        """The skeleton, and per node its channels as indices into `_CHANNELS`."""
        names: list[str] = []
        parents, is_end_site = [], []
        offsets: dict[int, list[float]] = {}
        channels: list[list[int]] = []
        stack: list[int] = []
        while stack or not names:
            token = self.take()
            keyword, *name = token.split(maxsplit=1)
            keyword = keyword.upper()
            if keyword in ("ROOT", "JOINT", "END", "ENDSITE"):
                if len(names) == MAX_JOINTS:
                    self.fail(f"there are more than {MAX_JOINTS} joints")
                if self.take() != "{":
                    self.fail(f"a brace must follow '{token[:40]}'")
                is_end_site.append(keyword.startswith("END"))
                names.append(f"{names[stack[-1]]}_end" if is_end_site[-1] else "".join(name))
                parents.append(stack[-1] if stack else -1)
                channels.append([])
                stack.append(len(names) - 1)
            elif not stack:
                self.fail(f"'{token[:40]}' stands where ROOT should")
            elif keyword == "OFFSET":
                offsets[stack[-1]] = self.offset()
            elif keyword == "CHANNELS":
                channels[stack[-1]] = self.channels()
            elif keyword != "}":
                self.fail(f"'{token[:40]}' is no BVH keyword")
            elif stack[-1] in offsets:
                stack.pop()
            else:
                self.fail(f"{names[stack[-1]]} has no OFFSET")
        if next(self.tokens, None) is not None:
            self.fail("the skeleton closes here, yet more follows, such as a second ROOT")
        if not any(channels):
            self.fail("no joint has channels")
        table = np.array([offsets[node] for node in range(len(names))])
        layout = tuple(tuple(_CHANNELS[kind] for kind in kinds) for kinds in channels)
        return Skeleton(tuple(names), tuple(parents), table, tuple(is_end_site), layout), channels

    def offset(self) -> list[float]:
        words: list[str] = []
        while len(words) < 3:
            words += _RUN_TOGETHER.sub(" -", self.take()).split()
        offset = [_number(word) for word in words]
        if len(offset) > 3 or not (np.abs(offset) < _MAX_VALUE).all():
            self.fail(f"OFFSET needs three finite numbers, not '{' '.join(words)[:60]}'")
        return offset

    def channels(self) -> list[int]:
        count = self.take()
        if count not in list("0123456"):
            self.fail(f"CHANNELS needs a count from 0 to 6, not '{count[:40]}'")
        names = [self.take().lower() for _ in range(int(count))]
        for name in names:
            if name.capitalize() not in _CHANNELS:
                self.fail(f"'{name[:40]}' is no position or rotation channel")
        return [_CHANNELS.index(name.capitalize()) for name in names]


def _is_frame_time(seconds: float) -> bool:
    return 1 / MAX_FPS <= seconds <= 1 / MIN_FPS


def _frame_rate(frame_time: str, where: str) -> float:
    seconds = _number(frame_time)
    if not _is_frame_time(seconds):
        raise InputError(
            f"{where}: Frame Time is {frame_time[:40]}, which gives no usable frame rate. "
            "Write the seconds per frame there, or pass --source-fps.",
            "bad frame rate",
        )
    rate = 1 / seconds
    # 0.016667 is a rounded 1/60, while 29.97 fps is meant as it stands.
    return float(round(rate)) if abs(rate - round(rate)) < 5e-4 * rate else rate


def _read_rows(path: Path, block: str, first_line: int, width: int, declared: int) -> np.ndarray:
    lines = enumerate(block.split("\n"), first_line)
    rows = [(number, line) for number, line in lines if line.strip()]
    check_frames(len(rows), path)
    if len(rows) < declared or not rows:
        raise InputError(
            f"{path} declares {declared} frames and ends after {len(rows)}, at line "
            f"{rows[-1][0] if rows else first_line}. Copy or export it again.",
            "truncated",
        )
    try:
        values = np.loadtxt([line for _, line in rows], ndmin=2, comments=None)
        is_clean = values.shape[1] == width and (np.abs(values) < _MAX_VALUE).all()
    except ValueError:
        is_clean = False
    if not is_clean:
        values = np.array([_read_row(f"{path}, line {n}", line, width) for n, line in rows])
    if len(rows) > declared:
        warn(f"{path} declares {declared} frames and holds {len(rows)}. All are used.")
    return values


def _read_row(where: str, line: str, width: int) -> np.ndarray:
    """The slow way, which takes odd spellings and can say what is wrong."""
    words = _RUN_TOGETHER.sub(" -", line).split()
    values = np.array([_number(word) for word in words])
    for column in np.flatnonzero(~(np.abs(values) < _MAX_VALUE)):
        raise InputError(
            f"{where}: value {column + 1} is '{words[column][:40]}', not a finite number. "
            "Mend that frame, or export the file again.",
            "not finite",
        )
    if len(values) != width:
        raise InputError(
            f"{where}: {len(values)} values, and the hierarchy has {width} channels. "
            "The file is cut short or damaged; copy or export it again.",
            "truncated",
        )
    return values


def _animate(
    skeleton: Skeleton, channels: list[list[int]], values: np.ndarray, fps: float
) -> Animation:
    local = np.tile(np.eye(3), (len(values), len(channels), 1, 1))
    translations = np.tile(skeleton.offsets, (len(values), 1, 1))
    columns, relative = iter(values.T), set()
    for node, kinds in enumerate(channels):
        for kind, column in zip(kinds, columns, strict=False):
            if kind < 3:
                translations[:, node, kind] = column
            else:  # The first channel is the outermost rotation.
                turn = np.radians(column)[:, None] * np.eye(3)[kind - 3]
                local[:, node] = local[:, node] @ rotations.from_axis_angle(turn)
        # Position channels replace the offset. Some exporters instead write the change from it.
        reach = np.linalg.norm(translations[:, node], axis=-1).max()
        if node and reach < 0.5 * np.linalg.norm(skeleton.offsets[node]):
            translations[:, node] += skeleton.offsets[node]
            relative.add(node)
    skeleton = dataclasses.replace(skeleton, relative_positions=frozenset(relative))
    return Animation(skeleton, local, translations, fps)


def write_bvh(animation: Animation, path: str | Path) -> None:
    """Keeps the channels that the skeleton was read with, and adds only those that the motion
    cannot do without. Any other skeleton gets ZXY rotations, and positions where a joint slides."""
    skeleton = animation.skeleton
    lines = ["HIERARCHY"]
    columns: list[np.ndarray] = []
    for node, depth, opens in _depth_first(skeleton):
        indent = "\t" * depth
        if not opens:
            lines.append(indent + "}")
            continue
        title = f"{'JOINT' if node else 'ROOT'} {skeleton.names[node]}"
        offset = " ".join(f"{value:.6f}" for value in skeleton.offsets[node])
        lines += [indent + ("End Site" if skeleton.is_end_site[node] else title), indent + "{"]
        lines.append(f"{indent}\tOFFSET {offset}")
        if not skeleton.is_end_site[node]:
            channels = _channels(animation, node)
            lines.append(" ".join([f"{indent}\tCHANNELS {len(channels)}", *channels]))
            columns += channels.values()
    lines += ["MOTION", f"Frames: {len(animation)}", f"Frame Time: {1 / animation.fps:.9f}"]
    with atomic_file(Path(path)) as draft, draft.open("w", encoding="utf-8") as stream:
        stream.write("\n".join(lines) + "\n")
        np.savetxt(stream, np.stack(columns, -1), fmt="%.5f")


def _depth_first(skeleton: Skeleton) -> Iterator[tuple[int, int, bool]]:
    """(node, depth, opens): each node once as its braces open, and once as they close."""
    stack = [(0, 0, True)]
    while stack:
        node, depth, opens = visit = stack.pop()
        yield visit
        if opens:
            stack.append((node, depth, False))
            stack += [(child, depth + 1, True) for child in reversed(skeleton.children[node])]


def _channels(animation: Animation, node: int) -> dict[str, np.ndarray]:
    """One joint's columns (T,) by channel name, in the order in which they are written."""
    skeleton, positions = animation.skeleton, animation.translations[:, node]
    moves = positions - skeleton.offsets[node]
    slides = np.abs(moves).max(0) > 1e-6
    if skeleton.channels is None:
        own = [*_CHANNELS[: 3 * int(node == 0 or slides.any())], *_USUAL_ROTATIONS]
    else:
        own = list(skeleton.channels[node])
    order = [name for name in dict.fromkeys([*own, *_USUAL_ROTATIONS]) if "rotation" in name]
    angles = _euler_degrees(animation.rotations[:, node], ["XYZ".index(name[0]) for name in order])
    names = [*_CHANNELS[:3], *order]
    values = [*(moves if node in skeleton.relative_positions else positions).T, *angles.T]
    is_needed = [*slides, *(np.abs(angles).max(0) > 1e-3)]
    columns = dict(zip(names, values, strict=True))
    return {name: columns[name] for name in [*own, *itertools.compress(names, is_needed)]}


def _euler_degrees(local: np.ndarray, axes: list[int]) -> np.ndarray:
    """(T, 3) about three different `axes`, outermost first, with no jump between frames, so that
    tools which interpolate angles follow the motion."""
    # With the axes renamed, every order is Rx Ry Rz. An odd renaming mirrors the angles.
    m = local[:, axes][:, :, axes]
    handedness = 1 if (axes[1] - axes[0]) % 3 == 1 else -1
    x = np.arctan2(-m[:, 1, 2], m[:, 2, 2])
    # Reading y and z from what remains stays exact in gimbal lock, where x is arbitrary.
    rest = rotations.from_axis_angle(-x[:, None] * np.eye(3)[0]) @ m
    y, z = np.arctan2(rest[:, 0, 2], rest[:, 2, 2]), np.arctan2(rest[:, 1, 0], rest[:, 1, 1])
    angles = np.stack([x, y, z], -1)
    # Each rotation has a second set of angles, which takes over as the middle one passes 90°.
    twin = np.pi + angles * [1, -1, 1]
    stay, switch = (np.cos(option[1:] - angles[:-1]).sum(-1) for option in (angles, twin))
    is_twin = np.cumsum(np.append(False, switch > stay)) % 2 == 1
    return handedness * np.degrees(np.unwrap(np.where(is_twin[:, None], twin, angles), axis=0))
