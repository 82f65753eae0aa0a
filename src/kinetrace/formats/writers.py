"""The table of formats that a capture can be written in. Light enough to import for `--help`."""

from typing import NamedTuple


class ExportFormat(NamedTuple):
    """Attributes:
    module: of this package, imported only when it is used. It has `write(capture, folder, progress)`, which
        returns what the user should know of the files, in words.
    filename_pattern: a regular expression for the names that it writes.
    """

    module: str
    filename_pattern: str


_CSV_TABLES = r"keypoints2d(-view\d+)?|joints3d|angles|repetitions|steps|gait|jumps|falls"
WRITERS = {
    "csv": ExportFormat("capture.csv_writer", rf"({_CSV_TABLES})\.csv"),
    "report": ExportFormat("capture.report_html", r"report\.html|report-view\d+(-copy)*\.(mp4|webm)"),
    "overlay": ExportFormat("capture.overlay", r"overlay\.mp4"),
    "trc": ExportFormat("opensim.trc", r"person\d+(\.trc|_scale\.xml)"),
    "mot": ExportFormat("opensim.mot", r"person\d+\.mot"),
    "c3d": ExportFormat("mocap.c3d", r"person\d+\.c3d"),
    "bvh": ExportFormat("animation.bvh", r"person\d+\.bvh"),
    "glb": ExportFormat("animation.glb", r"person\d+\.glb"),
    "mesh": ExportFormat("animation.glb_mesh", r"person\d+_mesh\.glb"),
    "coco": ExportFormat("keypoints.coco_results", r"coco_results\.json"),
    "openpose": ExportFormat("keypoints.openpose", "openpose"),
}
