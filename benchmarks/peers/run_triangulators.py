"""Runs in the peers' own environment: prints the frames a second of CPU time at which each triangulates a file."""

import json
import sys
import time

import cv2
import numpy as np
from aniposelib.cameras import Camera, CameraGroup
from Pose2Sim.triangulation import triangulation_from_best_cameras

_POSE2SIM_FRAMES = 60

given = dict(np.load(sys.argv[1]))
pixels, lenses = given["pixels"], list(zip(*(given[key] for key in ("K", "D", "R", "T")), strict=True))
frames, joints, views, _ = pixels.shape

group = CameraGroup([Camera(matrix=k, dist=d, rvec=cv2.Rodrigues(r)[0], tvec=t) for k, d, r, t in lenses])
flat, seconds = pixels.reshape(-1, views, 2).swapaxes(0, 1).copy(), []
for _ in range(4):  # the first compiles
    start = time.process_time()
    plain = group.triangulate(flat)
    seconds.append(time.process_time() - start)

# Its default settings, and only its arithmetic: no files are read, and the lens's distortion is not undone.
projections = [k @ np.column_stack([r, t]) for k, _, r, t in lenses]
keypoints = np.concatenate([pixels, np.where(np.isnan(pixels[..., :1]), np.nan, 1)], axis=-1)[:_POSE2SIM_FRAMES]
start = time.process_time()
robust = [triangulation_from_best_cameras({}, one.T, one.T, projections, {})[0] for one in np.concatenate(keypoints)]
rates = {"aniposelib": frames / min(seconds), "Pose2Sim": len(keypoints) / (time.process_time() - start)}

truth = given["truth"].reshape(-1, 3)
found = {"aniposelib": plain, "Pose2Sim": np.array(robust)[:, :3]}
errors = {name: np.nanmean(np.linalg.norm(points - truth[: len(points)], axis=1)) for name, points in found.items()}
print(json.dumps({name: [rates[name], errors[name]] for name in rates}))
