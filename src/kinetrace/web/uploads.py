"""Takes a file from the browser straight to the disk."""

import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from kinetrace.formats import readers
from kinetrace.media.images import IMAGE_SUFFIXES
from kinetrace.media.source import VIDEO_SUFFIXES

SUFFIXES = sorted({*VIDEO_SUFFIXES, *IMAGE_SUFFIXES, *readers.SUFFIXES} - {".amc"})  # which needs its skeleton
_INCOMING = ".incoming"
_SPARE_BYTES = 50_000_000  # left free for results


def clear_incoming(folder: Path) -> None:
    shutil.rmtree(folder / _INCOMING, ignore_errors=True)


@asynccontextmanager
async def receive_upload(request: Request, name: str, folder: Path, max_bytes: int) -> AsyncIterator[Path]:
    """The request's body, as a file to move away. All that it has of `name` is the suffix, from our own list."""
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)
    if suffix is None:
        raise HTTPException(
            415, f"{name}: this is not a video, a photo or a motion file. Give one such as .mp4 or .mov."
        )
    too_large = HTTPException(413, f"{name}: it is larger than the limit of {max_bytes / 1e9:g} GB. Cut it shorter.")
    stated = int(request.headers.get("content-length", 0))
    if stated > max_bytes:
        raise too_large
    if stated + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise HTTPException(507, f"{name}: the disk has no room for it. Delete some takes, or free some space.")
    path, size = folder / _INCOMING / f"{secrets.token_hex(8)}{suffix}", 0
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > max_bytes:
                    raise too_large
                await file.write(chunk)
        yield path
    except ClientDisconnect:
        raise HTTPException(400, f"{name}: it did not arrive whole. Add it again.") from None
    except OSError as error:
        raise HTTPException(507, f"{name}: it cannot be stored ({error.strerror}). Free some space.") from error
    finally:
        path.unlink(missing_ok=True)
