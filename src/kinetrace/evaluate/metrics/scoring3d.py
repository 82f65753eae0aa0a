"""Computes every 3D metric that a dataset's protocol and the predictions allow."""

from collections import defaultdict

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.text import plural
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
    """Scores one sequence at a time, and stores only running sums."""

    def __init__(self, protocol: DatasetProtocol, sequences: list[Sequence3D], measured: str) -> None:
        self._protocol, self._skeleton, self._measured = protocol, sequences[0].skeleton, measured
        self._actions = defaultdict[str, MetricAccumulator](MetricAccumulator)
        self._subsets = defaultdict[str, MetricAccumulator](MetricAccumulator)
        self._reference = ReferenceFrame.ABSOLUTE if protocol.absolute else ReferenceFrame.ROOT_RELATIVE
        self._unpredicted: list[tuple[Sequence3D, np.ndarray | None]] = []
        self._size = {"sequences": 0, "frames": 0}
        self.joints: tuple[str, ...] = ()  # The joints that the dataset and the first prediction share.

    def add(
        self, sequence: Sequence3D, estimate: PoseEstimate3D | None, vertex_errors: np.ndarray | None = None
    ) -> None:
        """Scores one sequence. `vertex_errors` holds the (T,) mean errors of the mesh, in metres."""
        if estimate is None:
            self._unpredicted.append((sequence, vertex_errors))  # Scored later, once the predicted joints are known.
            return
        self.joints = self.joints or self._shared_joints(estimate.joints)
        self._reference = min(self._reference, estimate.reference)
        predicted = select_joints(estimate.at(sequence.frames), estimate.joints, self.joints)
        truth = select_joints(sequence.positions.astype(float), self._skeleton.joints, self.joints)
        values = self._root_relative_metrics(predicted, truth) if len(self.joints) > 1 else {}
        values["coverage"] = np.where(np.isnan(truth[..., 0]), np.nan, 100.0 * ~np.isnan(predicted[..., 0]))
        if self._reference == ReferenceFrame.ABSOLUTE:
            values |= self._absolute_metrics(_fill_missing(predicted), truth)
        if vertex_errors is not None:
            values["mpve_mm"] = _scatter_columns(1000 * vertex_errors[:, None], [0], truth)
        self._accumulate(sequence, values)

    def evaluation(
        self, split: str, ground_truth: list[str], notes: list[str], extra_metrics: MetricValues, extra_method: str
    ) -> Evaluation:
        """Builds the result. `extra_metrics` were computed elsewhere, as `extra_method` describes."""
        unpredicted, self._unpredicted, protocol = self._unpredicted, [], self._protocol
        joints = self.joints or self._skeleton.joints
        empty = PoseEstimate3D(joints, np.zeros(0, int), np.zeros((0, len(joints), 3)), self._reference)
        for sequence, vertex_errors in unpredicted:
            self.add(sequence, empty, vertex_errors)
        if protocol.mean_over_actions:
            overall = MetricAccumulator.macro_average(self._actions.values())
        else:
            overall = MetricAccumulator()
            for accumulator in self._actions.values():
                overall.add(accumulator)
        means = overall.means()
        methods = {name: text for name, text in self._describe_metrics().items() if name in means}

        def reported(metrics: MetricValues, *omitted: str) -> MetricValues:
            return {name: metrics[name] for name in methods if name in metrics and name not in omitted}

        per_joint = {joint: reported(row, "mpve_mm") for joint, row in overall.per_joint(joints).items()}
        return Evaluation(
            dataset=protocol.title,
            split=split,
            measured=self._measured,
            size=self._size,
            joints=joints,
            metrics=reported(means) | extra_metrics,
            methods=methods | dict.fromkeys(extra_metrics, extra_method),
            ground_truth=tuple(ground_truth),
            per_joint=per_joint,
            per_action={action: reported(accumulator.means()) for action, accumulator in sorted(self._actions.items())},
            subsets={subset: reported(accumulator.means()) for subset, accumulator in sorted(self._subsets.items())},
            notes=(*protocol.notes, *notes, *self._notes([sequence for sequence, _ in unpredicted], means["coverage"])),
        )

    def _shared_joints(self, predicted: tuple[str, ...]) -> tuple[str, ...]:
        joints = tuple(joint for joint in self._skeleton.joints if joint in predicted)
        if joints == predicted == ("pelvis",):
            if not self._protocol.absolute:
                raise InputError(f"{self._protocol.title} has no true distances, so a trajectory cannot be evaluated.")
        elif len(joints) < 3 or not ("pelvis" in joints or set(both_sides("hip")) <= set(joints)):
            raise InputError(
                f"{self._measured}: it has the joints {', '.join(predicted)}, and {self._protocol.title} has "
                f"{', '.join(self._skeleton.joints)}. They must share three joints, including the pelvis or both hips."
            )
        return joints

    def _root_relative_metrics(self, predicted: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
        predicted, truth = (poses - root_position(poses, self.joints) for poses in (predicted, truth))
        missed, labelled, predicted = np.isnan(predicted[..., 0]), ~np.isnan(truth[..., :1]), _fill_missing(predicted)
        bones = chain_indices(self._skeleton.bones, self.joints, 2)
        angle_chains = chain_indices(_ANGLE_JOINTS, self.joints, 3)
        predicted_angles, true_angles = (
            errors3d.bend_angles(*(poses.take(ends, axis=1) for ends in angle_chains.T)) for poses in (predicted, truth)
        )
        # An unlabelled joint does not affect an alignment if it lies at the centre of rotation and scaling.
        aligned = errors3d.aligned_joint_errors(
            _move_unlabelled_to_centroid(predicted, labelled), _move_unlabelled_to_centroid(truth, labelled)
        )
        scaled = errors3d.scaled_joint_errors(predicted * labelled, np.nan_to_num(truth))
        errors = errors3d.joint_errors(predicted, truth)
        return {
            "mpjpe_mm": 1000 * errors,
            "pa_mpjpe_mm": np.where(labelled[..., 0], 1000 * aligned, np.nan),
            "n_mpjpe_mm": np.where(labelled[..., 0], 1000 * scaled, np.nan),
            "mpjve_mm": 1000 * errors3d.derivative_errors(predicted, truth, 1),
            "acceleration_mm": 1000 * errors3d.derivative_errors(predicted, truth, 2),
            "bone_angle_deg": _scatter_columns(errors3d.bone_angle_errors(predicted, truth, bones), bones[:, 1], truth),
            "joint_angle_deg": _scatter_columns(np.abs(predicted_angles - true_angles), angle_chains[:, 1], truth),
            **self._pck_metrics(predicted, truth, errors, missed),
        }

    def _pck_metrics(self, predicted: np.ndarray, truth: np.ndarray, errors: np.ndarray, missed: np.ndarray) -> dict:
        protocol = self._protocol
        if protocol.rescaled_bones:
            resized = errors3d.rescale_bones(predicted, truth, chain_indices(protocol.rescaled_bones, self.joints, 2))
            errors = errors3d.joint_errors(resized, truth)
        is_scored = np.isin(self.joints, protocol.pck_joints or self.joints) & ~np.isnan(errors)
        errors = np.where(is_scored, np.where(missed, np.inf, 1000 * errors), np.nan)
        correct = percent_within(errors, np.array([protocol.pck_mm]), inclusive=False)
        values = {"pck3d": correct, "auc3d": percent_within(errors, np.array(protocol.auc_mm), inclusive=False)}
        if protocol.multi_person:
            values["matched_pck3d"] = np.where(missed.all(axis=1, keepdims=True), np.nan, correct)
        return values

    def _absolute_metrics(self, predicted: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
        errors, values = 1000 * errors3d.joint_errors(predicted, truth), {}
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
        accumulator = MetricAccumulator.from_values(values, counted)
        for subset in sequence.subsets:
            self._subsets[subset].add(accumulator)
        if sequence.actions is None:
            self._actions[sequence.action].add(accumulator)
            return
        for action in np.unique(sequence.actions[counted]).tolist():
            self._actions[action].add(MetricAccumulator.from_values(values, counted & (sequence.actions == action)))

    def _describe_metrics(self) -> dict[str, str]:
        """Describes the metrics that the weakest reference frame among the predictions allows."""
        protocol, steps = self._protocol, self._protocol.auc_mm
        relative = f"relative to the {'pelvis' if 'pelvis' in self.joints else 'middle of the hips'}"
        counted = len(set(protocol.pck_joints or self.joints) & set(self.joints))
        within = f"of {counted} joints, {relative}{', with true bone lengths' * bool(protocol.rescaled_bones)}, under"
        methods = {
            "mpjpe_mm": relative,
            "pa_mpjpe_mm": "after Procrustes alignment (translation, rotation and scale) of each frame",
            "n_mpjpe_mm": f"{relative}, after optimal scaling of each frame",
            "pck3d": f"{within} {protocol.pck_mm} mm",
            "matched_pck3d": "the same, for matched people only",
            "auc3d": f"{within} 0 to {steps[-1]} mm in steps of {steps.step}",
            "mpjve_mm": f"per frame, {relative}",
            "acceleration_mm": f"per frame squared, {relative}",
            "bone_angle_deg": "between bone directions, in camera coordinates; listed under the distal joint",
            "joint_angle_deg": "of the angle between three joint centres, at elbows, knees, shoulders and hips",
            "mpve_mm": f"of the mesh's vertices, {relative}",
            "absolute_mpjpe_mm": "with no alignment",
            "position_mm": "of the pelvis, with no alignment",
            "coverage": "of the labelled joints have a prediction",
        }
        if self._reference == ReferenceFrame.ARBITRARY:
            return {name: methods[name] for name in _ROTATION_INVARIANT_METRICS}
        if self._reference == ReferenceFrame.ROOT_RELATIVE:
            return {name: text for name, text in methods.items() if name not in _ABSOLUTE_METRICS}
        return methods

    def _notes(self, unpredicted: list[Sequence3D], coverage: float) -> list[str]:
        notes = missing_joint_notes(self._skeleton.joints, self.joints) if len(self.joints) > 1 else []
        if self._protocol.mean_over_actions:
            notes.append("As in published results, the overall metrics are means over actions rather than frames.")
        if self._reference == ReferenceFrame.ARBITRARY:
            notes.append("The results have no camera pose, so only metrics that do not depend on it are given.")
        if unpredicted:
            notes.append(
                f"There is no prediction for {plural(len(unpredicted), 'sequence')}, such as {unpredicted[0].name}."
            )
        if coverage < 100 - 1e-9:
            notes.append(
                "A missing joint is wrong in 3DPCK. In mean errors it is interpolated, or else put at the origin."
            )
        return notes


def root_position(positions: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """Returns the (T, 1, 3) pelvis of (T, J, 3) positions, or else the midpoint of the hips."""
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
    """Returns a (T, J) array with these values in these columns, and NaN elsewhere."""
    scattered = np.full(like.shape[:2], np.nan)
    scattered[:, columns] = values
    return scattered
