"""Writers of small 3D datasets, in the layouts that their authors' and converters' code uses."""

import json
import pickle

import cdflib.cdfwrite
import h5py
import numpy as np
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import H36M

VIEWS = ("54138969", "55011271", "58860488", "60457274")
INDICES_IN_32_JOINTS = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
MPI_3DHP_ORDER = [10, 8, 14, 15, 16, 11, 12, 13, 1, 2, 3, 4, 5, 6, 0, 7, 9]
_LEG = np.array([[0, 0.1, 0.95], [0.03, 0.1, 0.52], [0, 0.1, 0.08]])
_ARM = np.array([[0, 0.19, 1.42], [0, 0.24, 1.14], [0.12, 0.24, 0.92]])
_TRUNK = [[0, 0, 1.2], [0, 0, 1.43], [0.01, 0, 1.5], [0.02, 0, 1.58]]
STANDING = np.concatenate([[[0, 0, 0.95]], _LEG * [1, -1, 1], _LEG, _TRUNK, _ARM, _ARM * [1, -1, 1]])


def crossing_motion(frames=12, seed=0, at=(0, 0)):
    """Returns (T, 17, 3) metres of `H36M`, Z up, for a person who turns while crossing the room."""
    rng, progress = np.random.default_rng(seed), np.linspace(-1, 1, frames)
    rotations = Rotation.from_euler("z", (progress + rng.uniform(-3, 3))[:, None]).as_matrix()
    body = STANDING + rng.normal(0, 0.004, (frames, 17, 3))
    return body @ rotations.swapaxes(1, 2) + (np.outer(progress, [0.6, 0.4, 0]) + np.array([*at, 0]))[:, None]


def ring_camera(number=0, size=(1000, 1000), distortion=0.0):
    """Returns one of four cameras on a circle of 5 m around the origin."""
    bearing = 0.4 + number * np.pi / 2
    centre, right = np.array([5 * np.cos(bearing), 5 * np.sin(bearing), 1]), [-np.sin(bearing), np.cos(bearing), 0]
    rotation = np.array([right, [0, 0, -1], np.cross(right, [0, 0, -1])])
    matrix = np.array([[size[0] * 1.1, 0, size[0] / 2 + 9], [0, size[0] * 1.1, size[1] / 2 - 6], [0, 0, 1]])
    return Camera(size, matrix, np.array([distortion, -distortion, 0, 0, 0]), rotation, -rotation @ centre, False)


def local(camera, world):
    return world @ camera.rotation.T + camera.translation


def embed_joints(values, indices, count):
    """Puts the joints at these indices of a longer list, whose other entries are junk."""
    longer = np.full((len(values), count, values.shape[2]), 7.0)
    longer[:, indices] = values
    return longer


def write_videopose(folder, takes, calibration=False):
    """Writes Human3.6M as VideoPose3D converts it. `takes` is keyed by subject and then by name."""
    rig = [ring_camera(number, distortion=-0.2) for number in range(4)]
    motion = {
        s: {name: embed_joints(world, INDICES_IN_32_JOINTS, 32).astype("f4") for name, world in t.items()}
        for s, t in takes.items()
    }
    np.savez_compressed(folder / "data_3d_h36m.npz", positions_3d=motion)
    if calibration:
        pairs = list(zip(VIEWS, rig, strict=True))
        intrinsics = {
            v: {"calibration_matrix": c.matrix.tolist(), "distortion": c.distortion.tolist()} for v, c in pairs
        }
        poses = {v: {"R": c.rotation.tolist(), "t": (1000 * c.translation[:, None]).tolist()} for v, c in pairs}
        document = {"intrinsics": intrinsics, "extrinsics": dict.fromkeys(takes, poses)}
        (folder / "camera-parameters.json").write_text(json.dumps(document))
    else:
        pixels = {s: {name: [c.project(world) for c in rig] for name, world in t.items()} for s, t in takes.items()}
        np.savez_compressed(folder / "data_2d_h36m_gt.npz", positions_2d=pixels, metadata={"num_joints": 17})
    return rig


def write_cdf(path, poses):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = embed_joints(poses, INDICES_IN_32_JOINTS, 32).reshape(len(poses), -1)
    spec = {"Variable": "Pose", "Data_Type": 45, "Num_Elements": 1, "Rec_Vary": True, "Dim_Sizes": list(rows.shape)}
    with cdflib.cdfwrite.CDF(path, cdf_spec={"Majority": "row_major"}) as file:
        file.write_var(spec, var_data=rows[None])


def write_3dhp_test(folder, world, valid, actions):
    camera = ring_camera(size=(2048, 2048))
    true = 1000 * local(camera, world)[:, None, MPI_3DHP_ORDER]
    (folder / "TS1").mkdir(parents=True)
    with h5py.File(folder / "TS1" / "annot_data.mat", "w", userblock_size=512) as file:
        file["annot2"], file["annot3"] = camera.project(world)[:, None, MPI_3DHP_ORDER], true
        file["univ_annot3"] = true[:, :, 14:15] + 1.1 * (true - true[:, :, 14:15])
        file["valid_frame"], file["activity_annotation"] = (np.array(a, float)[:, None] for a in (valid, actions))
    return camera


def write_mupots(folder, scenes):
    """Writes MuPoTS-3D. `scenes` holds each scene's people, with NaN where they are not labelled."""
    camera = ring_camera(size=(2048, 2048))
    for scene, people in scenes.items():
        cells = np.empty((len(people[0]), len(people)), object)
        for frame, person in np.ndindex(cells.shape):
            pose = people[person][frame, MPI_3DHP_ORDER]
            millimetres = np.nan_to_num(1000 * local(camera, pose).T)
            cells[frame, person] = {"annot2": np.nan_to_num(camera.project(pose).T), "annot3": millimetres}
            cells[frame, person] |= {"univ_annot3": millimetres, "isValidFrame": int(np.isfinite(pose).all())}
        (folder / scene).mkdir()
        savemat(folder / scene / "annot.mat", {"annotations": cells})
    return camera


def write_3dpw(folder, joints, poses, placed, seen):
    scene = {
        "sequence": "park_walk_00",
        "jointPositions": [joints.reshape(-1, 72)],
        "cam_poses": poses,
        "cam_intrinsics": np.array([[1960.0, 0, 540], [0, 1960, 960], [0, 0, 1]]),
        "campose_valid": [np.array(placed, float)],
        "poses2d": [np.ones((len(joints), 3, 18)) * np.array(seen)[:, None, None]],
        "genders": ["f"],
    }
    (folder / "sequenceFiles" / "test").mkdir(parents=True)
    (folder / "sequenceFiles" / "test" / "park_walk_00.pkl").write_bytes(pickle.dumps(scene, 2))


PANOPTIC_JOINTS = (
    "thorax",
    "neck",
    "pelvis",
    *H36M.joints[11:14],
    *H36M.joints[4:7],
    *H36M.joints[14:],
    *H36M.joints[1:4],
)


def write_panoptic(folder, scene, people, first=0):
    """Writes one scene of CMU Panoptic, and returns each person's (T, 15, 3) metres."""
    (frames := folder / scene / "hdPose3d_stage1_coco19").mkdir(parents=True)
    entries = []
    for number, name in enumerate(("00_12", "00_06", "00_23", "00_13", "00_03")):
        camera = ring_camera(number, (1920, 1080))
        entries.append({"name": name, "resolution": camera.size, "K": camera.matrix.tolist(), "distCoef": [0] * 5})
        entries[-1] |= {"R": camera.rotation.tolist(), "t": (100 * camera.translation[:, None]).tolist()}
    (folder / scene / f"calibration_{scene}.json").write_text(json.dumps({"cameras": entries}))
    people = np.array(people)[:, :, H36M.indices(PANOPTIC_JOINTS)]
    for frame, poses in enumerate(people.swapaxes(0, 1), start=first):
        rows = np.zeros((len(poses), 19, 4))
        rows[:, :15] = np.dstack([np.nan_to_num(100 * poses), np.where(np.isnan(poses[..., 0]), -1, 0.6)])
        bodies = [{"id": number, "joints19": row.ravel().tolist()} for number, row in enumerate(rows)]
        (frames / f"body3DScene_{frame:08d}.json").write_text(json.dumps({"bodies": bodies}))
    return people


def write_cmu(folder, clips):
    """Writes the CMU dataset. `clips` holds each clip's (T, 17, 3) metres, description and source rate."""
    extra = {"hand": "wrist", "toe": "ankle"}
    names = [*H36M.joints, *(f"{side}_{part}" for part in extra for side in ("left", "right"))]
    sources = H36M.indices(name.replace("hand", "wrist").replace("toe", "ankle") for name in names)
    joints = 1000 * np.concatenate([world for world, _, _ in clips.values()])[:, sources]
    joints[:, 17:, 0] += 100
    delta = np.diff(np.round(joints - joints[:, :1]), axis=0, prepend=0).astype(np.int16)
    bounds = np.cumsum([0, *(len(world) for world, _, _ in clips.values())])
    (folder / "cmu").mkdir()
    arrays = {"clips": list(clips), "bounds": bounds, "source_fps": [rate for _, _, rate in clips.values()]}
    np.savez(folder / "cmu" / "005.npz", root=joints[:, 0], joints_delta=delta, joint_names=names, **arrays)
    rows = [f"{name},{description},test" for name, (_, description, _) in clips.items()]
    (folder / "index.csv").write_text("\n".join(["clip,description,split", *rows]))
