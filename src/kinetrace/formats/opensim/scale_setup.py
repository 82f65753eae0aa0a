"""Writes the Scale Tool setup that scales Pose2Sim's model to one TRC file and to the person's mass."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from kinetrace.core.time_series import true_runs
from kinetrace.formats.mocap.virtual_markers import MODEL_MARKERS

# For each measurement: the model's bodies, and the marker pairs whose distance scales them. `*` stands for either side.
_MEASUREMENTS = {
    "pelvis": ("pelvis sacrum", ["LHip RHip"]),
    "trunk": ("torso lumbar1 lumbar2 lumbar3 lumbar4 lumbar5", ["*Hip *Shoulder"]),
    "head": ("head", ["Head Neck", "Head Nose"]),
    "upper_arm": ("humerus_*", ["*Shoulder *Elbow"]),
    "forearm": ("ulna_* radius_* hand_*", ["*Elbow *Wrist"]),
    "thigh": ("femur_* patella_*", ["*Hip *Knee"]),
    "shank": ("tibia_*", ["*Knee *Ankle"]),
    "foot": ("talus_* calcn_* toes_*", ["*Heel *BigToe"]),
}
_UNSPECIFIED = -1  # as a mass, it keeps the model's own, scaled with its bodies


def write(trc: Path, times: np.ndarray, points: np.ndarray, settings: Mapping[str, str | float | None]) -> None:
    """Writes the setup beside the TRC file of these (N, M, 3) markers, unless no frame has all the model's markers."""
    complete_spans = [times[run] for run in true_runs(np.isfinite(points[:, : len(MODEL_MARKERS)]).all(axis=(1, 2)))]
    if not complete_spans:
        return
    mass, height, span = settings.get("mass"), settings.get("height"), max(complete_spans, key=len)
    document = Element("OpenSimDocument", Version="40000")
    tool = SubElement(document, "ScaleTool", name=trc.stem)
    _add_children(tool, mass=mass or _UNSPECIFIED, height=round(1000 * float(height)) if height else _UNSPECIFIED)
    _add_children(SubElement(tool, "GenericModelMaker"), model_file="Unassigned", marker_set_file="Unassigned")
    scaler = SubElement(tool, "ModelScaler")
    _add_children(scaler, apply="true", scaling_order="measurements", marker_file=trc.name)
    _add_children(scaler, time_range=f"{span[0]:.6f} {span[-1]:.6f}", output_model_file=f"{trc.stem}.osim")
    _add_children(scaler, preserve_mass_distribution="true" if mass else "false")
    measurements = _add_set(scaler, "MeasurementSet")
    for part, (bodies, pairs) in _MEASUREMENTS.items():
        measurement = SubElement(measurements, "Measurement", name=part)
        _add_children(measurement, apply="true")
        pair_set, body_set = _add_set(measurement, "MarkerPairSet"), _add_set(measurement, "BodyScaleSet")
        for pair in dict.fromkeys(pair.replace("*", side) for pair in pairs for side in "LR"):
            _add_children(SubElement(pair_set, "MarkerPair"), markers=pair)
        for body in dict.fromkeys(body.replace("*", side) for body in bodies.split() for side in "lr"):
            _add_children(SubElement(body_set, "BodyScale", name=body), axes="X Y Z")
    _add_children(SubElement(tool, "MarkerPlacer"), apply="false")  # our markers are already at the model's positions
    indent(document, "\t")
    ElementTree(document).write(trc.with_name(f"{trc.stem}_scale.xml"), "UTF-8", xml_declaration=True)


def _add_children(parent: Element, **values: object) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)


def _add_set(parent: Element, kind: str) -> Element:
    return SubElement(SubElement(parent, kind), "objects")
