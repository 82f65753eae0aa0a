"""Runs in the peers' environment, and prints each triangulator's frames per CPU second and mean error on a file."""

import json
import sys
import time

import cv2
import numpy as np
from aniposelib.cameras import Camera, CameraGroup
from Pose2Sim.triangulation import triangulation_from_best_cameras

_POSE2SIM_FRAMES = 60

arrays = dict(np.load(sys.argv[1]))
pixels, calibrations = arrays["pixels"], list(zip(*(arrays[key] for key in ("K", "D", "R", "T")), strict=True))
frames, joints, views, _ = pixels.shape

group = CameraGroup([Camera(matrix=k, dist=d, rvec=cv2.Rodrigues(r)[0], tvec=t) for k, d, r, t in calibrations])
flat, seconds = pixels.reshape(-1, views, 2).swapaxes(0, 1).copy(), []
for _ in range(4):  # The first run includes compilation.
    start = time.process_time()
    plain = group.triangulate(flat)
    seconds.append(time.process_time() - start)

# Pose2Sim runs with its defaults. Only the computation is timed: no files are read, and distortion is ignored.
projections = [k @ np.column_stack([r, t]) for k, _, r, t in calibrations]
keypoints = np.concatenate([pixels, np.where(np.isnan(pixels[..., :1]), np.nan, 1)], axis=-1)[:_POSE2SIM_FRAMES]
start = time.process_time()
robust = [triangulation_from_best_cameras({}, row.T, row.T, projections, {})[0] for row in np.concatenate(keypoints)]
rates = {"aniposelib": frames / min(seconds), "Pose2Sim": len(keypoints) / (time.process_time() - start)}

truth = arrays["truth"].reshape(-1, 3)
found = {"aniposelib": plain, "Pose2Sim": np.array(robust)[:, :3]}
errors = {name: np.nanmean(np.linalg.norm(points - truth[: len(points)], axis=1)) for name, points in found.items()}
print(json.dumps({name: [rates[name], errors[name]] for name in rates}))
