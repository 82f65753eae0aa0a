"""Every 3D measure of predictions, under a set's protocol."""

from collections import defaultdict

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.evaluate.estimates3d import PoseEstimate3D, ReferenceFrame
from kinetrace.evaluate.joints import chain_indices, missing_joint_notes, select_joints
from kinetrace.evaluate.metrics import errors3d
from kinetrace.evaluate.metrics.aggregation import MetricAccumulator, percent_within
from kinetrace.evaluate.result import Evaluation, MetricValues
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D

_ANGLE_CHAINS = ("shoulder elbow wrist", "hip knee ankle", "hip shoulder elbow", "shoulder hip knee")
_ANGLE_JOINTS = [[f"{side}_{part}" for part in bend.split()] for bend in _ANGLE_CHAINS for side in SIDES]
_ROTATION_INVARIANT_METRICS = ("pa_mpjpe_mm", "joint_angle_deg", "coverage")
_ABSOLUTE_METRICS = ("absolute_mpjpe_mm", "position_mm")


class PoseScorer3D:
    """Takes one sequence at a time, and keeps only sums."""

    def __init__(self, protocol: DatasetProtocol, sequences: list[Sequence3D], measured: str) -> None:
        self._protocol, self._skeleton, self._measured = protocol, sequences[0].skeleton, measured
        self._actions, self._subsets = (
            defaultdict[str, MetricAccumulator](MetricAccumulator),
            defaultdict[str, MetricAccumulator](MetricAccumulator),
        )
        self._reference = ReferenceFrame.ABSOLUTE if protocol.absolute else ReferenceFrame.ROOT_RELATIVE
        self._unpredicted: list[tuple[Sequence3D, np.ndarray | None]] = []
        self._size = {"sequences": 0, "frames": 0}
        self.joints: tuple[str, ...] = ()  # those that the set and the first prediction share

    def add(self, sequence: Sequence3D, estimate: PoseEstimate3D | None, vertices: np.ndarray | None = None) -> None:
        """`vertices` is (T,) mean errors of the mesh, in metres."""
        if estimate is None:
            self._unpredicted.append((sequence, vertices))  # until it is known which joints are predicted
            return
        self.joints = self.joints or self._shared_joints(estimate.joints)
        self._reference = min(self._reference, estimate.reference)
        ours = select_joints(estimate.at(sequence.frames), estimate.joints, self.joints)
        truth = select_joints(sequence.positions.astype(float), self._skeleton.joints, self.joints)
        values = self._root_relative_metrics(ours, truth) if len(self.joints) > 1 else {}
        values["coverage"] = np.where(np.isnan(truth[..., 0]), np.nan, 100.0 * ~np.isnan(ours[..., 0]))
        if self._reference == ReferenceFrame.ABSOLUTE:
            values |= self._absolute_metrics(_fill_missing(ours), truth)
        if vertices is not None:
            values["mpve_mm"] = _scatter_columns(1000 * vertices[:, None], [0], truth)
        self._accumulate(sequence, values)

    def evaluation(
        self, split: str, ground_truth: list[str], notes: list[str], extra_metrics: MetricValues, extra_method: str
    ) -> Evaluation:
        """`extra_metrics` are figures from elsewhere, made by `extra_method`."""
        absent, self._unpredicted, protocol = self._unpredicted, [], self._protocol
        joints = self.joints or self._skeleton.joints
        nothing = PoseEstimate3D(joints, np.zeros(0, int), np.zeros((0, len(joints), 3)), self._reference)
        for sequence, vertices in absent:
            self.add(sequence, nothing, vertices)
        whole = (
            MetricAccumulator.macro_average(self._actions.values())
            if protocol.mean_over_actions
            else MetricAccumulator()
        )
        for tally in () if protocol.mean_over_actions else self._actions.values():
            whole.add(tally)
        means = whole.means()
        methods = {name: text for name, text in self._describe_metrics().items() if name in means}

        def allowed(figures: MetricValues, *left_out: str) -> MetricValues:
            return {name: figures[name] for name in methods if name in figures and name not in left_out}

        per_joint = {joint: allowed(row, "mpve_mm") for joint, row in whole.per_joint(joints).items()}
        return Evaluation(
            dataset=protocol.title,
            split=split,
            measured=self._measured,
            size=self._size,
            joints=joints,
            metrics=allowed(means) | extra_metrics,
            methods=methods | dict.fromkeys(extra_metrics, extra_method),
            ground_truth=tuple(ground_truth),
            per_joint=per_joint,
            per_action={action: allowed(tally.means()) for action, tally in sorted(self._actions.items())},
            subsets={subset: allowed(tally.means()) for subset, tally in sorted(self._subsets.items())},
            notes=(*protocol.notes, *notes, *self._notes([sequence for sequence, _ in absent], means["coverage"])),
        )

    def _shared_joints(self, predicted: tuple[str, ...]) -> tuple[str, ...]:
        joints = tuple(joint for joint in self._skeleton.joints if joint in predicted)
        if joints == predicted == ("pelvis",):
            if not self._protocol.absolute:
                raise InputError(f"{self._protocol.title} has no true distances, so a trajectory cannot be measured.")
        elif len(joints) < 3 or not ("pelvis" in joints or set(both_sides("hip")) <= set(joints)):
            raise InputError(
                f"{self._measured}: it has the joints {', '.join(predicted)}, and {self._protocol.title} has "
                f"{', '.join(self._skeleton.joints)}. They must share three, with the pelvis or both hips."
            )
        return joints

    def _root_relative_metrics(self, ours: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
        ours, truth = (poses - root_position(poses, self.joints) for poses in (ours, truth))
        missed, labelled, ours = np.isnan(ours[..., 0]), ~np.isnan(truth[..., :1]), _fill_missing(ours)
        bones, bends = chain_indices(self._skeleton.bones, self.joints, 2), chain_indices(_ANGLE_JOINTS, self.joints, 3)
        our_bends, true_bends = (
            errors3d.bend_angles(*(p.take(ends, axis=1) for ends in bends.T)) for p in (ours, truth)
        )
        # An unlabelled joint has no say in a fit when it lies at the centre that the fit turns or scales about.
        aligned = errors3d.aligned_joint_errors(
            _move_unlabelled_to_centroid(ours, labelled), _move_unlabelled_to_centroid(truth, labelled)
        )
        scaled = errors3d.scaled_joint_errors(ours * labelled, np.nan_to_num(truth))
        errors = errors3d.joint_errors(ours, truth)
        return {
            "mpjpe_mm": 1000 * errors,
            "pa_mpjpe_mm": np.where(labelled[..., 0], 1000 * aligned, np.nan),
            "n_mpjpe_mm": np.where(labelled[..., 0], 1000 * scaled, np.nan),
            "mpjve_mm": 1000 * errors3d.derivative_errors(ours, truth, 1),
            "acceleration_mm": 1000 * errors3d.derivative_errors(ours, truth, 2),
            "bone_angle_deg": _scatter_columns(errors3d.bone_angle_errors(ours, truth, bones), bones[:, 1], truth),
            "joint_angle_deg": _scatter_columns(np.abs(our_bends - true_bends), bends[:, 1], truth),
            **self._pck_metrics(ours, truth, errors, missed),
        }

    def _pck_metrics(self, ours: np.ndarray, truth: np.ndarray, errors: np.ndarray, missed: np.ndarray) -> dict:
        protocol = self._protocol
        if protocol.rescaled_bones:
            resized = errors3d.rescale_bones(ours, truth, chain_indices(protocol.rescaled_bones, self.joints, 2))
            errors = errors3d.joint_errors(resized, truth)
        counts = np.isin(self.joints, protocol.pck_joints or self.joints) & ~np.isnan(errors)
        errors = np.where(counts, np.where(missed, np.inf, 1000 * errors), np.nan)
        correct = percent_within(errors, np.array([protocol.pck_mm]), inclusive=False)
        values = {"pck3d": correct, "auc3d": percent_within(errors, np.array(protocol.auc_mm), inclusive=False)}
        if protocol.multi_person:
            values["matched_pck3d"] = np.where(missed.all(axis=1, keepdims=True), np.nan, correct)
        return values

    def _absolute_metrics(self, ours: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
        errors, values = 1000 * errors3d.joint_errors(ours, truth), {}
        if len(self.joints) > 1:
            values["absolute_mpjpe_mm"] = errors
        if "pelvis" in self.joints:
            values["position_mm"] = np.where(np.equal(self.joints, "pelvis"), errors, np.nan)
        return values

    def _accumulate(self, sequence: Sequence3D, values: dict[str, np.ndarray]) -> None:
        counted = sequence.counted
        if not counted.any():
            return
        self._size = {"sequences": self._size["sequences"] + 1, "frames": self._size["frames"] + int(counted.sum())}
        tally = MetricAccumulator.from_values(values, counted)
        for subset in sequence.subsets:
            self._subsets[subset].add(tally)
        if sequence.actions is None:
            self._actions[sequence.action].add(tally)
            return
        for action in np.unique(sequence.actions[counted]).tolist():
            self._actions[action].add(MetricAccumulator.from_values(values, counted & (sequence.actions == action)))

    def _describe_metrics(self) -> dict[str, str]:
        """Of the measures that the least well placed prediction allows."""
        protocol, steps = self._protocol, self._protocol.auc_mm
        rooted = f"relative to the {'pelvis' if 'pelvis' in self.joints else 'middle of the hips'}"
        counted = len(set(protocol.pck_joints or self.joints) & set(self.joints))
        within = f"of {counted} joints, {rooted}{', with true bone lengths' * bool(protocol.rescaled_bones)}, under"
        methods = {
            "mpjpe_mm": rooted,
            "pa_mpjpe_mm": "after each frame's best shift, turn and scale",
            "n_mpjpe_mm": f"{rooted}, after each frame's best scale",
            "pck3d": f"{within} {protocol.pck_mm} mm",
            "matched_pck3d": "the same, of only the people who were found",
            "auc3d": f"{within} 0 to {steps[-1]} mm in steps of {steps.step}",
            "mpjve_mm": f"a frame, {rooted}",
            "acceleration_mm": f"a frame squared, {rooted}",
            "bone_angle_deg": "between the bones' directions, in the camera's axes; listed at the bone's far joint",
            "joint_angle_deg": "of the angle between three joint centres, at elbows, knees, shoulders and hips",
            "mpve_mm": f"of the mesh's vertices, {rooted}",
            "absolute_mpjpe_mm": "with no alignment",
            "position_mm": "of the pelvis, with no alignment",
            "coverage": "of the labelled joints have a prediction",
        }
        if self._reference == ReferenceFrame.ARBITRARY:
            return {name: methods[name] for name in _ROTATION_INVARIANT_METRICS}
        return {
            n: text
            for n, text in methods.items()
            if self._reference == ReferenceFrame.ABSOLUTE or n not in _ABSOLUTE_METRICS
        }

    def _notes(self, absent: list[Sequence3D], coverage: float) -> list[str]:
        notes = missing_joint_notes(self._skeleton.joints, self.joints) if len(self.joints) > 1 else []
        if self._protocol.mean_over_actions:
            notes.append("As is published, the whole is the mean of the actions, and not of the frames.")
        if self._reference == ReferenceFrame.ARBITRARY:
            notes.append("The results do not say where the camera is, so only measures of shape are given.")
        if absent:
            notes.append(f"{len(absent)} sequence(s) have no prediction at all, such as {absent[0].name}.")
        if coverage < 100 - 1e-9:
            notes.append(
                "A missing joint is wrong for 3DPCK. For errors it is interpolated, or else put at the origin."
            )
        return notes


def root_position(positions: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """(T, 1, 3) the pelvis of (T, J, 3), or else the middle of the hips."""
    roots = ("pelvis",) if "pelvis" in joints else both_sides("hip")
    return positions[:, [joints.index(joint) for joint in roots]].mean(axis=1, keepdims=True)


def _fill_missing(positions: np.ndarray) -> np.ndarray:
    rows = np.arange(len(positions))
    return errors3d.fill_gaps(positions, rows, rows)[0] if np.isnan(positions).any() else positions


def _move_unlabelled_to_centroid(positions: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    if labelled.all():
        return positions
    centre = positions.sum(axis=1, keepdims=True, where=labelled) / labelled.sum(axis=1, keepdims=True).clip(1)
    return np.where(labelled, positions, centre)


def _scatter_columns(values: np.ndarray, columns: np.ndarray | list[int], like: np.ndarray) -> np.ndarray:
    """(T, J) with these values in these columns, and NaN in the rest."""
    spread = np.full(like.shape[:2], np.nan)
    spread[:, columns] = values
    return spread
