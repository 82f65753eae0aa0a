"""Streams an uploaded file to disk."""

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

# An AMC file is not accepted, because it needs a separate skeleton file.
SUFFIXES = sorted({*VIDEO_SUFFIXES, *IMAGE_SUFFIXES, *readers.SUFFIXES} - {".amc"})
_INCOMING = ".incoming"
SPARE_BYTES = 50_000_000  # This much disk space must remain free for results.


def clear_incoming(folder: Path) -> None:
    shutil.rmtree(folder / _INCOMING, ignore_errors=True)


@asynccontextmanager
async def receive_upload(request: Request, name: str, folder: Path, max_bytes: int) -> AsyncIterator[Path]:
    """Yields the request's body as a temporary file. Its name is random, with a suffix from `SUFFIXES`."""
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)
    if suffix is None:
        raise HTTPException(
            415, f"{name}: this is not a video, photo or motion file. Use a format such as .mp4 or .mov."
        )
    too_large = HTTPException(
        413, f"{name}: the file is larger than the limit of {max_bytes / 1e9:g} GB. Trim the video."
    )
    declared_size = int(request.headers.get("content-length", 0))
    if declared_size > max_bytes:
        raise too_large
    if declared_size + SPARE_BYTES > shutil.disk_usage(folder).free:
        raise HTTPException(507, f"{name}: there is not enough disk space. Delete some recordings or other files.")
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
        raise HTTPException(400, f"{name}: the upload was interrupted. Add the file again.") from None
    except OSError as error:
        raise HTTPException(507, f"{name}: it cannot be stored ({error.strerror}). Free some disk space.") from error
    finally:
        path.unlink(missing_ok=True)
