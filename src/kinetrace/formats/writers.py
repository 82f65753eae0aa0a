"""The table of export formats. It imports nothing heavy, so `--help` can use it."""

from typing import NamedTuple


class ExportFormat(NamedTuple):
    """One export format.

    Attributes:
        module: its full name; it is imported only when it is used. Its `write(capture, folder, progress)` returns notes
            on these particular files. Each note is one sentence that starts with its file's name. Caveats that apply to
            every file of the format belong in the manual.
        filename_pattern: a regular expression for the names of the files that it writes.
        animation_options: the fields of `AnimationOptions` that it obeys. If it has any, `write` takes those options as
            a fourth argument.
    """

    module: str
    filename_pattern: str
    animation_options: tuple[str, ...] = ()


_CSV_TABLES = r"keypoints2d(-view\d+)?|joints3d|angles(_sd)?|angles2d(-view\d+)?|velocities|kinematics|camera_path"
_CSV_TABLES += "|repetitions|steps|gait|gait_parameters|gait_curves|jumps|falls"
_CSV_TABLES += r"|(hands|face)2d(-view\d+)?|hands3d|(hand|head)_angles"
_FIGURE_OPTIONS = ("character", "root_bone", "in_place")
WRITERS = {
    "csv": ExportFormat("kinetrace.formats.capture.csv_writer", rf"({_CSV_TABLES})\.csv"),
    "report": ExportFormat("kinetrace.report.capture_page", r"report\.html|report-view\d+(-copy)*\.(mp4|webm)"),
    "overlay": ExportFormat("kinetrace.formats.capture.overlay", r"overlay\.mp4"),
    "figures": ExportFormat(
        "kinetrace.formats.capture.figures", r"person\d+_(angles|velocities|gait|repetitions\d+)\.(png|svg)"
    ),
    "trc": ExportFormat("kinetrace.formats.opensim.trc", r"person\d+(\.trc|_scale\.xml)"),
    "mot": ExportFormat("kinetrace.formats.opensim.mot", r"person\d+\.mot"),
    "c3d": ExportFormat("kinetrace.formats.mocap.c3d", r"person\d+\.c3d"),
    "bvh": ExportFormat("kinetrace.formats.animation.bvh", r"person\d+\.bvh", ("in_place",)),
    "glb": ExportFormat("kinetrace.formats.animation.glb", r"person\d+\.glb", _FIGURE_OPTIONS),
    "fbx": ExportFormat("kinetrace.formats.animation.fbx", r"person\d+\.fbx", _FIGURE_OPTIONS),
    "mesh": ExportFormat("kinetrace.formats.animation.glb_mesh", r"person\d+_mesh\.glb", ("root_bone", "in_place")),
    "scene": ExportFormat("kinetrace.formats.animation.scene", r"scene\.(glb|fbx)", ("character", "root_bone")),
    "coco": ExportFormat("kinetrace.formats.keypoints.coco_results", r"coco_results\.json"),
    "dataset": ExportFormat("kinetrace.formats.keypoints.coco_dataset", "dataset"),
    "dlc": ExportFormat("kinetrace.formats.keypoints.deeplabcut", r"deeplabcut(-view\d+)?\.csv"),
    "openpose": ExportFormat("kinetrace.formats.keypoints.openpose", "openpose"),
}
