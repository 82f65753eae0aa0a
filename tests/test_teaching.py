"""What a distillation's checkpoint knows of its videos."""

from kinetrace.train.pose2d.recipe import Sources
from kinetrace.train.pose2d.teacher import teaching_of


def test_a_video_counts_by_what_it_holds_and_not_by_its_name(sample, tmp_path):
    def teaching(name, contents):
        (tmp_path / name).write_bytes(contents)
        return teaching_of(Sources(videos=[tmp_path / name]))

    assert teaching("a.mp4", b"one") == teaching("b.mp4", b"one") != teaching("a.mp4", b"other")
