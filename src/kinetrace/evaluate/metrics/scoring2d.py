"""Every 2D measure that a set's labels and a set of predictions allow."""

from dataclasses import replace

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.evaluate.joints import missing_joint_notes
from kinetrace.evaluate.metrics import multi_person2d, single_person2d
from kinetrace.evaluate.metrics.errors2d import OKS_SIGMAS
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.result import Evaluation, MetricTable, MetricValues
from kinetrace.evaluate.sets2d.dataset import Dataset2D, LabelRole

_JOINT_SYNONYMS = {"crown": "head_top", "upper_neck": "neck"}
_PROTOCOL_METRICS = {"oks": multi_person2d.oks_metrics, "aic": multi_person2d.aic_metrics}


def score_2d(
    labelled: Dataset2D, found: PoseTable, detected: PoseTable | None, split: str, measured: str
) -> Evaluation:
    """`detected` are the boxes to score, if they are not those of the poses."""
    wanted = tuple(joint for joint in labelled.labels.joints if joint not in labelled.unscored_joints)
    renamed = {
        ours: theirs for ours, theirs in _JOINT_SYNONYMS.items() if ours not in wanted and theirs not in found.joints
    }
    found = replace(found, joints=tuple(renamed.get(joint, joint) for joint in found.joints))
    joints = tuple(joint for joint in wanted if joint in found.joints or not len(found))
    given = bool((found.label_rows != NO_ID).any())
    boxed = None if given or not labelled.boxes_complete else found if detected is None else detected
    if not joints and boxed is None:
        raise InputError(f"{measured}: it has none of the joints of {labelled.title}: {', '.join(wanted)}.")
    notes = [*labelled.notes, *_notes(labelled, found, boxed, wanted, joints)]
    if labelled.protocol == "mot":
        people, found = multi_person2d.remove_distractors(labelled, found.fill_boxes())
        boxed = found if detected is None else multi_person2d.remove_distractors(labelled, detected.fill_boxes())[1]
        labelled = people
    elif boxed is not None:
        boxed = boxed.fill_boxes()
    found = found.with_joints(joints) if joints else found
    answers = single_person2d.match_predictions(labelled, found) if joints else None

    def figures(pictures: np.ndarray) -> tuple[MetricValues, MetricTable]:
        """Of the pictures that are marked."""
        rows, poses = pictures[labelled.labels.image_indices], found.take(pictures[found.image_indices])
        boxes = None if boxed is None else boxed.take(pictures[boxed.image_indices])
        return _compute_metrics(labelled.take(rows), poses, boxes, None if answers is None else answers[rows])

    actions = np.array([picture.action for picture in labelled.images])
    metrics, per_joint = figures(np.ones(len(actions), bool))
    names = sorted(set(actions[labelled.labels.image_indices].tolist()) - {""})
    methods = multi_person2d.describe_metrics(labelled.protocol) | single_person2d.describe_metrics(labelled)
    return Evaluation(
        dataset=labelled.title,
        split=split,
        measured=measured,
        size={"pictures": len(actions), "people": int(labelled.has_role(LabelRole.PERSON).sum())},
        joints=joints,
        metrics=metrics,
        methods={name: text for name, text in methods.items() if name in metrics},
        ground_truth=(single_person2d.MATCHING_NOTE,) * bool(joints and not (given or labelled.single_person)),
        per_joint=per_joint,
        per_action={name: figures(actions == name)[0] for name in names},
        notes=tuple(notes),
    )


def _compute_metrics(
    labelled: Dataset2D, found: PoseTable, boxed: PoseTable | None, answers: np.ndarray | None
) -> tuple[MetricValues, MetricTable]:
    """The set's published measure comes first. With no `answers`, there are no joints to score."""
    figures, table = multi_person2d.mot_metrics(labelled, found) if labelled.protocol == "mot" else {}, MetricTable()
    if answers is not None:
        if labelled.protocol in _PROTOCOL_METRICS:
            figures = _PROTOCOL_METRICS[labelled.protocol](labelled, found)
        if labelled.protocol == "posetrack":
            table = multi_person2d.posetrack_metrics(labelled, found)
            names = dict.fromkeys(name for row in table.values() for name in row)
            figures = {name: float(np.mean([row[name] for row in table.values() if name in row])) for name in names}
        tally, order = (
            single_person2d.accumulate_metrics(labelled, answers, found.joints),
            single_person2d.describe_metrics(labelled),
        )

        def ordered(means: MetricValues) -> MetricValues:
            return {name: means[name] for name in order if name in means}

        figures |= ordered(tally.means())
        table = {joint: table.get(joint, {}) | ordered(row) for joint, row in tally.per_joint(found.joints).items()}
    return figures | ({} if boxed is None else multi_person2d.box_metrics(labelled, boxed)), table


def _notes(
    labelled: Dataset2D, found: PoseTable, boxed: PoseTable | None, wanted: tuple[str, ...], joints: tuple[str, ...]
) -> list[str]:
    notes = missing_joint_notes(wanted, joints) if joints else []
    if labelled.protocol == "oks" and (left_out := [joint for joint in joints if joint not in OKS_SIGMAS]):
        notes.append(f"AP and AR leave out the joints whose scatter is not published: {', '.join(left_out)}.")
    if not len(found):
        notes.append("There is no prediction at all, so everyone is missed.")
    if labelled.single_person and joints and (np.bincount(found.image_indices) > 1).any():
        notes.append("Of several people in a picture, the one whose size times score is greatest is scored.")
    if boxed is not None and np.isnan((found if labelled.protocol == "mot" else boxed).boxes).any():
        notes.append("The poses have no boxes, so each is given one that reaches a little past its joints.")
    if labelled.protocol in ("mot", "posetrack") and (found.track_ids == NO_ID).any():
        notes.append("The predictions have no identities, so tracking is not measured.")
    return notes
