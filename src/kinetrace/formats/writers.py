"""The table of formats that a capture can be written in. Light enough to import for `--help`."""

from typing import NamedTuple


class Writer(NamedTuple):
    """Attributes:
    module: of this package, imported only when it is used. It has `write(capture, folder, progress)`, which
        returns what the user should know of the files, in words.
    files: a regular expression for the names that it writes.
    """

    module: str
    files: str


_TABLES = r"keypoints2d(-view\d+)?|joints3d|angles|repetitions|steps|gait|jumps|falls"
WRITERS = {
    "csv": Writer("csv_tables", rf"({_TABLES})\.csv"),
    "report": Writer("report_html", r"report\.html|report-view\d+(-copy)*\.(mp4|webm)"),
    "overlay": Writer("overlay", r"overlay\.mp4"),
    "trc": Writer("trc", r"person\d+(\.trc|_scale\.xml)"),
    "mot": Writer("mot", r"person\d+\.mot"),
    "c3d": Writer("c3d", r"person\d+\.c3d"),
    "bvh": Writer("bvh", r"person\d+\.bvh"),
    "glb": Writer("glb", r"person\d+\.glb"),
    "mesh": Writer("glb_mesh", r"person\d+_mesh\.glb"),
    "coco": Writer("coco_results", r"coco_results\.json"),
    "openpose": Writer("openpose", "openpose"),
}
