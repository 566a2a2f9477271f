"""The BVH text format, read as exporters write it. Units and axes stay as they are found."""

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

_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "xyz"]
_MOTION = re.compile(r"^[ \t}]*(?=MOTION\s*(?:$|Frames))", re.IGNORECASE | re.MULTILINE)
_MOTION_HEADER = re.compile(
    r"MOTION\s+Frames\s*:?\s*(\d{1,12})\s+Frame\s*Time\s*:?[ \t]*(\S+)", re.IGNORECASE
)
# A name runs to the end of its line or to a brace, since it may hold spaces.
_TOKEN = re.compile(r"(?:ROOT|JOINT|End[ \t]*Site)\b[^{\n]*|[{}]|[^\s{}]+", re.IGNORECASE)
_RUN_TOGETHER = re.compile(r"(?<=[\d.])-")  # Fixed-width writers print 0.0-7.5.
_MAX_VALUE = 1e9


def read_bvh(path: str | Path, fps: float | None = None) -> Animation:
    """Every frame of the file. `fps` replaces the rate that its Frame Time gives."""
    path = Path(path)
    text = read_text(path)
    start = re.search(r"^[ \t]*(?:HIERARCHY\s+)?(?=ROOT\b)", text, re.IGNORECASE | re.MULTILINE)
    if start is None:
        raise InputError(f"{path} has no ROOT joint, so it is no BVH file.")
    motion = _MOTION.search(text, start.end())
    if motion is None:
        raise InputError(f"{path} ends before its MOTION section. Copy or export it again.")
    skeleton, channels = _Hierarchy(path, text, start.end(), motion.end()).parse()

    header = _MOTION_HEADER.match(text, motion.end())
    if header is None:
        line = _line_at(text, motion.end())
        raise InputError(
            f"{path}, line {line}: MOTION must be followed by Frames: and Frame Time:."
        )
    check_frames(int(header[1]), path)
    line = _line_at(text, header.end())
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
        return Skeleton(tuple(names), tuple(parents), table, tuple(is_end_site)), channels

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
            if name not in _CHANNELS:
                self.fail(f"'{name[:40]}' is no position or rotation channel")
        return [_CHANNELS.index(name) for name in names]


def _frame_rate(frame_time: str, where: str) -> float:
    seconds = _number(frame_time)
    if not 1 / MAX_FPS <= seconds <= 1 / MIN_FPS:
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
    columns = iter(values.T)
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
    return Animation(skeleton, local, translations, fps)


def write_bvh(animation: Animation, path: str | Path) -> None:
    """Writes ZXY rotations, with position channels on the root and on any joint that slides."""
    skeleton = animation.skeleton
    slides = (np.abs(animation.translations - skeleton.offsets) > 1e-6).any((0, 2))
    slides[0] = True
    lines, columns = ["HIERARCHY"], []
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
            names = "6 Xposition Yposition Zposition" if slides[node] else "3"
            lines.append(f"{indent}\tCHANNELS {names} Zrotation Xrotation Yrotation")
            columns += [animation.translations[:, node]] if slides[node] else []
            columns.append(_zxy_degrees(animation.rotations[:, node]))
    lines += ["MOTION", f"Frames: {len(animation)}", f"Frame Time: {1 / animation.fps:.9f}"]
    with atomic_file(Path(path)) as draft, draft.open("w", encoding="utf-8") as stream:
        stream.write("\n".join(lines) + "\n")
        np.savetxt(stream, np.hstack(columns), fmt="%.5f")


def _depth_first(skeleton: Skeleton) -> Iterator[tuple[int, int, bool]]:
    """(node, depth, opens): each node once as its braces open, and once as they close."""
    stack = [(0, 0, True)]
    while stack:
        node, depth, opens = visit = stack.pop()
        yield visit
        if opens:
            stack.append((node, depth, False))
            stack += [(child, depth + 1, True) for child in reversed(skeleton.children[node])]


def _zxy_degrees(local: np.ndarray) -> np.ndarray:
    """(T, 3) with R = Rz Rx Ry, unwrapped so that tools which interpolate angles see no jump."""
    z = np.arctan2(-local[:, 0, 1], local[:, 1, 1])
    # Reading x and y from what remains stays exact in gimbal lock, where z is arbitrary.
    rest = rotations.about_z(-z) @ local
    x, y = np.arctan2(rest[:, 2, 1], rest[:, 1, 1]), np.arctan2(rest[:, 0, 2], rest[:, 0, 0])
    return np.degrees(np.unwrap(np.stack([z, x, y], -1), axis=0))
