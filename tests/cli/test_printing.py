from pathlib import Path

from kinetrace.cli.printing import print_result


def test_a_files_notes_share_one_line_and_the_others_come_first(capsys):
    files = [Path("out", name) for name in ("angles.csv", "person1.bvh", "report.html")]
    notes = ["person1.bvh: it has gaps.", "clip.mp4: it is cut short.", "person1.bvh: it starts late."]
    print_result("clip.mp4", ["1 person in 30 frames"], files, notes)
    assert capsys.readouterr().out.splitlines() == [
        "clip.mp4: 1 person in 30 frames",
        "  clip.mp4: it is cut short.",
        "  Wrote angles.csv, person1.bvh, report.html in out",
        "    person1.bvh: it has gaps. It starts late.",
        f"  Open {files[2]} to see the result. The joint angles are in angles.csv.",
    ]


def test_the_reason_for_writing_nothing_is_shown(capsys):
    print_result("walk.trc", ["1 person in 9 frames"], [], ["overlay.mp4: the source has no images."])
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  overlay.mp4: the source has no images.",
        "  There was nothing to write.",
    ]
