"""A small fake model file, and its catalogue entry."""

import hashlib

from kinetrace.models.catalog import Asset

CONTENT = b"weights" * 100


def asset(*sources):
    return Asset("net", "net.bin", hashlib.sha256(CONTENT).hexdigest(), "", "", sources)
