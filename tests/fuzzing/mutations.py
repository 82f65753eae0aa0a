"""Mutations that damage a file's bytes, or its structure so that it passes a reader's first checks."""

import io
import json
import re
import zipfile

import numpy as np

from fuzzing.sample import is_binary

NUMBERS = (0, -1, 1, 2, 0.5, -0.0, 1e-9, 1e-300, 255, 65536, 100_000, 2**31, 999_999_999_999, 1e12, 1e30, 1e300, -1e300)
NUMBERS += (31_536_000, 10**400, float("nan"), float("inf"), -float("inf"))
VALUES = (None, True, "", "text", "1", "../é\0", [], [[]], [1], [None], ["a", 1], {}, {"a": 1})
WORDS = (
    "",
    "x",
    '"',
    "\n",
    ",",
    ";",
    "\t",
    " ",
    "{",
    "}",
    "[" * 3000,
    "\0",
    "é",
    "²",
    "٣",
    "1,5",
    "1e",
    "-",
    "9" * 5000,
)
_TOKEN = re.compile(r"[-+]?\d[\d.]*(?:e[-+]?\d+)?|[A-Za-z_]\w*")
_INTEGERS = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\0\0\0\x01", b"\x01\0\0\0")


def mutate(content, rng):
    """Returns the content with one mutation, or sometimes up to three. `rng` is a `random.Random`."""
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        content = rng.choice(_mutations_for(content))(content, rng) if content else content
    return content


def _mutations_for(content):
    if zipfile.is_zipfile(io.BytesIO(content)):
        return [_mutate_bytes, *[_mutate_archive] * 7]
    if is_binary(content):
        return [_mutate_bytes]
    return [_mutate_bytes, _mutate_lines, _mutate_words, _mutate_words, *[_mutate_json] * 8 * (content[:1] in b"[{")]


def _pick_position(length, rng):
    """Picks an index, favouring the ends, where headers and directories are."""
    near = min(int(rng.expovariate(1 / rng.choice((20, 300)))), length - 1)
    return rng.choice((near, near, length - 1 - near, rng.randrange(length), rng.randrange(length)))


def _mutate_bytes(content, rng):
    position, span = _pick_position(len(content), rng), rng.choice((1, 4, 64, 512))
    before, after, aligned = content[:position], content[position:], position - position % 4
    return rng.choice(
        (
            before,
            before + after[span:],
            before + after[:span] + after,
            before + bytes(span) + after[span:],
            before + rng.randbytes(span) + after[span:],
            *[before + bytes([after[0] ^ 1 << rng.randrange(8)]) + after[1:]] * 3,
            *[content[:aligned] + rng.choice(_INTEGERS) + content[aligned + 4 :]] * 3,
        )
    )


def _mutate_lines(content, rng):
    lines = content.splitlines(keepends=True)
    position, other = _pick_position(len(lines), rng), rng.randrange(len(lines))
    before, line, after = lines[:position], lines[position], lines[position + 1 :]
    options = (before + after, before, [*before, line], [*before, line, line, *after], [*before, lines[other], *after])
    return b"".join(rng.choice((*options, before + lines[other:], before + after[::-1])))


def _mutate_words(content, rng):
    """Replaces one token, more often near the start of a line, or sometimes every occurrence of that token."""
    lines = content.decode("latin-1").splitlines(keepends=True)
    position = _pick_position(len(lines), rng)
    if not (tokens := list(_TOKEN.finditer(lines[position]))):
        return content
    token = rng.choice(rng.choice((tokens, tokens, tokens[:3])))
    new = str(rng.choice(rng.choice((NUMBERS, NUMBERS, WORDS, [other[0] for other in tokens])))).encode()
    if rng.random() < 0.15 and len(new) < 50:
        return re.sub(rb"(?<![\w.])%s(?![\w.])" % re.escape(token[0].encode("latin-1")), lambda _: new, content)
    lines[position] = lines[position][: token.start()] + new.decode("latin-1") + lines[position][token.end() :]
    return "".join(lines).encode("latin-1")


def _mutate_json(content, rng):
    try:
        holder = [json.loads(content)]
    except (ValueError, RecursionError):
        return content
    parent, key = holder, 0
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.9:
        parent = parent[key]
        key = rng.choice(list(parent)) if isinstance(parent, dict) else _pick_position(len(parent), rng)
    value, draw = parent[key], rng.random()
    if draw < 0.15 and parent is not holder:
        del parent[key]
    elif draw < 0.25:
        parent[key] = value * 2 if isinstance(value, list) else [value]
    else:
        parent[key] = rng.choice(NUMBERS if draw < 0.65 else VALUES)
    return json.dumps(holder[0]).encode()


def _mutate_archive(content, rng):
    """Mutates one member, and repacks the archive with valid checksums."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    except Exception:  # damaged already, in one of many ways
        return content
    if not members:
        return content
    name = "header.npy" if "header.npy" in members and rng.random() < 0.4 else rng.choice(list(members))
    members[name] = _mutate_array(members[name], rng) if members[name] else b""
    if rng.random() < 0.05:
        del members[name]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return packed.getvalue()


def _mutate_array(content, rng):
    if rng.random() < 0.05:
        return re.sub(rb"'shape': \((.*) {12}", rb"'shape': (99999999999,\1", content, count=1)
    try:
        array = np.load(io.BytesIO(content))
    except Exception:  # a pickle, or damaged already
        return _mutate_bytes(content, rng)
    if rng.random() < 0.15 or not array.size:
        return _mutate_bytes(content, rng)
    if array.dtype.kind == "S" and not array.ndim:
        array = np.bytes_(_mutate_json(array.item(), rng))
    elif array.dtype.kind in "biuf":
        array = _mutate_numbers(np.atleast_1d(array), rng)
    np.save(saved := io.BytesIO(), array)
    return saved.getvalue()


def _mutate_numbers(array, rng):
    number = rng.choice([number for number in NUMBERS if number != 10**400])
    changed = array.copy()
    selection = rng.choice((..., 0, -1, tuple(rng.randrange(side) for side in array.shape)))
    with np.errstate(all="ignore"):
        changed[selection] = np.array(number, float).astype(array.dtype)
        retyped = array.astype(rng.choice(("?", "u1", "i2", "f2", ">f8", "c8", "U4")))
    return rng.choice((*[changed] * 6, retyped, retyped, array[:0], array[1:], array[::-1], array[None], array.T))
