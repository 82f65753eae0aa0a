"""A standing person's skin markers and joint centres, and TRC files of them."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.core.skeleton import BODY
from kinetrace.formats.opensim import trc

# Metres forward, left and up for a standing person's left side, with Plug-in Gait's names.
SKIN_MARKERS = {
    "ASI": (0.08, 0.12, 1.0),
    "PSI": (-0.08, 0.05, 1.0),
    "KNE": (0.03, 0.14, 0.5),
    "KNM": (0.03, 0.04, 0.5),
    "ANK": (0.02, 0.125, 0.08),
    "MED": (0.02, 0.055, 0.08),
    "HEE": (-0.05, 0.09, 0.04),
    "TOE": (0.15, 0.09, 0.04),
    "SHO": (0.03, 0.18, 1.48),
    "ELB": (0.03, 0.22, 1.14),
    "WRA": (0.06, 0.18, 0.89),
    "WRB": (0.0, 0.18, 0.89),
}
# The hip is Harrington's for a pelvis 240 mm wide and 160 mm deep.
CENTRES = {"hip": (0.0317, 0.0865, 0.9171), "knee": (0.03, 0.09, 0.5), "ankle": (0.02, 0.09, 0.08)}
CENTRES |= {"shoulder": (0.03, 0.18, 1.42), "elbow": (0.03, 0.18, 1.14), "wrist": (0.03, 0.18, 0.89)}
MIRRORS = (("L", 1), ("R", -1))
LEGS = ["ASI", "PSI", "KNE", "KNM", "ANK", "MED", "HEE", "TOE"]


def standing_markers(parts=SKIN_MARKERS, prefix=""):
    return {
        f"{prefix}{side}{part}": np.multiply(SKIN_MARKERS[part], (1, sign, 1))
        for part in parts
        for side, sign in MIRRORS
    }


def write_static_trc(folder, markers, units="m", declared_frames=3, rotation=None, scale=1.0):
    """Writes a TRC file of three identical frames. The markers are Z up, and are written Y up by default."""
    points = scale * (rotation or Rotation.from_euler("x", -90, degrees=True)).apply(list(markers.values()))
    lines = ["PathFileType\t4\t(X/Y/Z)\tt.trc", "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits"]
    lines += [f"120\t120\t{declared_frames}\t{len(markers)}\t{units}", "Frame#\tTime\t" + "\t\t\t".join(markers)]
    lines += ["\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(markers)) for axis in "XYZ"), ""]
    lines += [f"{n + 1}\t{n / 120:.3f}\t" + "\t".join(f"{value:.5f}" for value in points.ravel()) for n in range(3)]
    (folder / "t.trc").write_text("\n".join(lines) + "\n")
    return folder / "t.trc"


def read_joints(path, person=0):
    motion = trc.read(path, None).motions[person]
    return {name: motion.positions[0, index] for index, name in enumerate(BODY.joints) if motion.states[0, index]}


def assert_centres(joints, parts, tolerance):
    for part in parts:
        for side, sign in (("left", 1), ("right", -1)):
            expected = np.multiply(CENTRES[part], (1, sign, 1))
            np.testing.assert_allclose(joints[f"{side}_{part}"], expected, atol=tolerance, err_msg=part)
