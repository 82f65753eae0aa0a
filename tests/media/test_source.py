"""Opening sources, and reading ahead."""

import pytest

from kinetrace import InputError
from kinetrace.media.source import open_source, read_ahead


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.mp4", None, "no such file"),
        ("empty.mp4", b"", "empty"),
        ("words.mp4", b"not a video" * 99, "not a video"),
        ("notes.txt", b"some notes\n" * 999, "no video"),
        ("words.jpg", b"not a photo", "cannot be decoded"),
    ],
)
def test_the_error_for_a_bad_file_gives_its_name_and_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        open_source(tmp_path / name)


def test_reading_ahead_passes_errors_on_and_stops_when_abandoned():
    closed = []

    def counting(limit):
        try:
            yield from range(limit)
            raise InputError("broken")
        finally:
            closed.append(limit)

    with pytest.raises(InputError, match="broken"):
        list(read_ahead(counting(5), 2))
    ahead = read_ahead(counting(10**9), 2)
    assert next(ahead) == 0
    ahead.close()
    assert closed == [5, 10**9]
