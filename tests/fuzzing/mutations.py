"""Random damage to bytes, to text and to nested values. `rng` is a `random.Random`."""

import copy
import re

import numpy as np

WORDS = [
    *("", "0", "-1", "1e8", "-1e8", "1e-300", "1e999", "nan", "9" * 30, "9" * 5000, "0.5", "²"),
    *("{", "}", "\n", "\r", '"', ",", ";", "\t", "*", "[", "-", "../..", "\x1b[2J", "é😀"),
    " " * 9999,
]
VALUES = [
    *(None, True, 0, 1, -1, 3, 16_384, 10**9, 10**400, 0.5, 1e300, float("nan"), float("inf")),
    *("", "x", "../..", "a\nb", "\0", "\ud800", [], [[]], [0], ["x"], {}, {"x": 1}, {"name": []}),
]


def of_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, other = (rng.randrange(len(data) + 1) for _ in range(2))
        size = rng.choice((1, 1, 2, 4, 8, 64))
        pieces = rng.randbytes(size), b"\xff" * size, bytes(size), data[other : other + size], b""
        data[at : at + rng.choice((0, size, size, size))] = rng.choice(pieces)
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.05 else data)


def of_text(text, rng):
    """Changes words or whole lines, most often near the top, where the structure is."""
    if rng.random() < 0.15:
        return of_bytes(text.encode(), rng)
    parts = re.split(rng.choice(("(\n)", r"([\s,;]+)", r"([\s,;]+)")), text)
    for _ in range(rng.choice((1, 1, 1, 2, 6))):
        at, other = (int(len(parts) * rng.random() ** 2) for _ in range(2))
        parts[at] = rng.choice((rng.choice(WORDS), parts[other], parts[at] * rng.choice((2, 50))))
    text = "".join(parts)
    if rng.random() < 0.1:  # The same change everywhere, such as every bone of no length.
        pattern = rng.choice((r"(?<=OFFSET).*", r"(?<=JOINT).*", r"-?\b\d+\.\d+", r"\b\d+(?=\.)"))
        text = re.sub(pattern, rng.choice((" 0 0 0", " 1 1 1", "0", "99999999")), text)
    return text.encode()


def of_value(value, rng):
    """Replaces or removes one entry, at any depth."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = of_value(value[key], rng)
        return value
    if isinstance(value, np.ndarray) and value.ndim and rng.random() < 0.8:
        scale = rng.choice((0, -1, 1e-30, 1e8, 1e30, np.nan))
        shapes = (
            value[:0],
            value[:1],
            value[1:],
            value.T,
            value.ravel(),
            value[None],
            value[..., :0],
        )
        return rng.choice((*shapes, value.astype(str), value > 0, *[value * scale] * 4))
    return rng.choice(VALUES)
