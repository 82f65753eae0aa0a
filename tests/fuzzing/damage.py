"""Ways to damage a file: its bytes, or its structure, so that it gets past the first checks."""

import io
import json
import re
import zipfile

import numpy as np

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


def damaged(content, rng):
    """`rng` is a `random.Random`. Most files get one fault, and some up to three."""
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        content = rng.choice(_ways(content))(content, rng) if content else content
    return content


def _ways(content):
    if zipfile.is_zipfile(io.BytesIO(content)):
        return [_in_bytes, *[_in_archive] * 7]
    if b"\0" in content or content[0] > 127:
        return [_in_bytes]
    return [_in_bytes, _in_lines, _in_words, _in_words, *[_in_json] * 8 * (content[:1] in b"[{")]


def _place(length, rng):
    """Headers and indexes lie near the ends."""
    near = min(int(rng.expovariate(1 / rng.choice((20, 300)))), length - 1)
    return rng.choice((near, near, length - 1 - near, rng.randrange(length), rng.randrange(length)))


def _in_bytes(content, rng):
    at, span = _place(len(content), rng), rng.choice((1, 4, 64, 512))
    before, after, aligned = content[:at], content[at:], at - at % 4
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


def _in_lines(content, rng):
    lines = content.splitlines(keepends=True)
    at, other = _place(len(lines), rng), rng.randrange(len(lines))
    before, line, after = lines[:at], lines[at], lines[at + 1 :]
    ways = (before + after, before, [*before, line], [*before, line, line, *after], [*before, lines[other], *after])
    return b"".join(rng.choice((*ways, before + lines[other:], before + after[::-1])))


def _in_words(content, rng):
    """One word or number is changed, at a line's start more often; or each one that is the same."""
    lines = content.decode("latin-1").splitlines(keepends=True)
    at = _place(len(lines), rng)
    if not (tokens := list(_TOKEN.finditer(lines[at]))):
        return content
    token = rng.choice(rng.choice((tokens, tokens, tokens[:3])))
    new = str(rng.choice(rng.choice((NUMBERS, NUMBERS, WORDS, [other[0] for other in tokens])))).encode()
    if rng.random() < 0.15 and len(new) < 50:
        return re.sub(rb"(?<![\w.])%s(?![\w.])" % re.escape(token[0].encode("latin-1")), lambda _: new, content)
    lines[at] = lines[at][: token.start()] + new.decode("latin-1") + lines[at][token.end() :]
    return "".join(lines).encode("latin-1")


def _in_json(content, rng):
    try:
        holder = [json.loads(content)]
    except (ValueError, RecursionError):
        return content
    parent, key = holder, 0
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.9:
        parent = parent[key]
        key = rng.choice(list(parent)) if isinstance(parent, dict) else _place(len(parent), rng)
    value, way = parent[key], rng.random()
    if way < 0.15 and parent is not holder:
        del parent[key]
    elif way < 0.25:
        parent[key] = value * 2 if isinstance(value, list) else [value]
    else:
        parent[key] = rng.choice(NUMBERS if way < 0.65 else VALUES)
    return json.dumps(holder[0]).encode()


def _in_archive(content, rng):
    """One member is changed, and the checksums are made right."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    except Exception:  # damaged already, in one of many ways
        return content
    if not members:
        return content
    name = "header.npy" if "header.npy" in members and rng.random() < 0.4 else rng.choice(list(members))
    members[name] = _in_array(members[name], rng) if members[name] else b""
    if rng.random() < 0.05:
        del members[name]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return packed.getvalue()


def _in_array(content, rng):
    if rng.random() < 0.05:
        return re.sub(rb"'shape': \((.*) {12}", rb"'shape': (99999999999,\1", content, count=1)
    try:
        array = np.load(io.BytesIO(content))
    except Exception:  # a pickle, or damaged already
        return _in_bytes(content, rng)
    if rng.random() < 0.15 or not array.size:
        return _in_bytes(content, rng)
    if array.dtype.kind == "S" and not array.ndim:
        array = np.bytes_(_in_json(array.item(), rng))
    elif array.dtype.kind in "biuf":
        array = _in_numbers(np.atleast_1d(array), rng)
    np.save(saved := io.BytesIO(), array)
    return saved.getvalue()


def _in_numbers(array, rng):
    number = rng.choice([number for number in NUMBERS if number != 10**400])
    changed = array.copy()
    where = rng.choice((..., 0, -1, tuple(rng.randrange(side) for side in array.shape)))
    with np.errstate(all="ignore"):
        changed[where] = np.array(number, float).astype(array.dtype)
        retyped = array.astype(rng.choice(("?", "u1", "i2", "f2", ">f8", "c8", "U4")))
    return rng.choice((*[changed] * 6, retyped, retyped, array[:0], array[1:], array[::-1], array[None], array.T))
