"""Run by OpenSim's own Python: `in_opensim.py MODEL MARKERS SCALE_SETUP IK_SETUP TRC MOT`.

It scales the model on the TRC file's longest gap-free range and runs inverse kinematics on the whole file, changing
only the setups' paths and times. It then poses the scaled model with the MOT file, and writes `opensim.npz` into the
working folder.
"""

import sys
from pathlib import Path

import numpy as np
import opensim

# The model's joint or marker that corresponds to each of our joints.
JOINTS = {"hip": "hip", "shoulder": "acromial"}
MARKERS = {"knee": "Knee", "ankle": "Ankle", "toe": "BigToe", "heel": "Heel", "elbow": "Elbow", "wrist": "Wrist"}
SIDES = ("left", "right")


def scale(model_file, marker_file, setup, trc, times):
    model = opensim.Model(model_file)
    model.set_MarkerSet(opensim.MarkerSet(marker_file))
    model.initSystem()
    span = opensim.ArrayDouble()
    span.append(times[0])
    span.append(times[-1])
    tool = opensim.ScaleTool(setup)
    scaler = tool.getModelScaler()
    scaler.setMarkerFileName(trc)
    scaler.setTimeRange(span)
    assert scaler.processModel(model, "", 70.0)
    return model


def inverse_kinematics(model, setup, trc, times):
    tool = opensim.InverseKinematicsTool(setup, False)
    tool.setModel(model)
    tool.setMarkerDataFileName(trc)
    tool.setStartTime(times[0])
    tool.setEndTime(times[-1])
    tool.setResultsDir(str(Path.cwd()))  # the tool takes relative paths from the setup's folder
    tool.setOutputMotionFileName(str(Path.cwd() / "ik.mot"))
    assert tool.run()
    table = opensim.TimeSeriesTable("ik.mot")
    return {f"ik_{name}": table.getDependentColumn(name).to_numpy() for name in table.getColumnLabels()}


def pose(model, mot):
    """Returns each joint's (T, 3) positions in metres, in OpenSim's ground frame."""
    state, table = model.initSystem(), opensim.TimeSeriesTable(mot)
    assert opensim.Storage(mot).isInDegrees()
    model.getSimbodyEngine().convertDegreesToRadians(table)
    names = table.getColumnLabels()
    assert set(names) == {coordinate.getName() for coordinate in model.getCoordinateSet()}
    frames = {
        f"{side}_{part}": model.getJointSet().get(f"{joint}_{side[0]}").getChildFrame()
        for part, joint in JOINTS.items()
        for side in SIDES
    }
    markers = {f"{side}_{part}": side[0].upper() + marker for part, marker in MARKERS.items() for side in SIDES}
    points = {name: [] for name in (*frames, *markers)}
    for row in table.getMatrix().to_numpy():
        for name, value in zip(names, row, strict=True):
            model.getCoordinateSet().get(name).setValue(state, value, False)
        model.realizePosition(state)
        for name, frame in frames.items():
            points[name].append(frame.getPositionInGround(state).to_numpy())
        for name, marker in markers.items():
            points[name].append(model.getMarkerSet().get(marker).getLocationInGround(state).to_numpy())
    return {f"posed_{name}": np.array(rows) for name, rows in points.items()}


def main(model_file, marker_file, scale_setup, ik_setup, trc, mot):
    opensim.Logger.setLevelString("Error")
    table = opensim.TimeSeriesTableVec3(trc).flatten()
    # the model's markers come first
    model_markers = table.getMatrix().to_numpy()[:, : 3 * opensim.MarkerSet(marker_file).getSize()]
    times, complete = np.array(table.getIndependentColumn()), np.isfinite(model_markers).all(axis=1)
    ranges = np.split(times[complete], np.flatnonzero(np.diff(np.flatnonzero(complete)) > 1) + 1)
    model = scale(model_file, marker_file, scale_setup, trc, max(ranges, key=len))
    np.savez("opensim.npz", **inverse_kinematics(model, ik_setup, trc, times), **pose(model, mot))


if __name__ == "__main__":
    main(*sys.argv[1:])
