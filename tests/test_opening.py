import av
from footage import numbered, write_video

from kinetrace.media.opening import open_input
from kinetrace.media.source import open_source


def test_a_tag_that_is_not_utf8_stops_nothing(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(3))
    with av.open(path) as file:
        encoder = file.metadata["encoder"]
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    with open_input(str(path)) as file:
        assert file.metadata["encoder"].startswith("Caf") and file.metadata["encoder"].endswith(encoder[4:])
    assert len(list(open_source(path).frames())) == 3
