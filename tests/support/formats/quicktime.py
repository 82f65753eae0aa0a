"""A minimal QuickTime file with a phone's focal length tag."""

import struct

APPLE_KEY = "com.apple.quicktime.camera.focal_length.35mm_equivalent"


def atom(kind, *content):
    return struct.pack(">I", 8 + sum(map(len, content))) + kind + b"".join(content)


def quicktime_with_focal_length(value):
    """Returns a minimal QuickTime file: media data with a 64-bit size, then metadata inside the track."""
    keys = atom(b"keys", struct.pack(">II", 0, 2), atom(b"mdta", b"lens"), atom(b"mdta", APPLE_KEY.encode()))
    items = [
        atom(struct.pack(">I", n), atom(b"data", struct.pack(">II", 1, 0), v)) for n, v in ((1, b"99"), (2, value))
    ]
    meta = atom(b"meta", atom(b"hdlr", bytes(8), b"mdta", bytes(14)), keys, atom(b"ilst", *items))
    return atom(b"ftyp", b"qt  ") + struct.pack(">I4sQ", 1, b"mdat", 20) + b"data" + atom(b"moov", atom(b"trak", meta))
