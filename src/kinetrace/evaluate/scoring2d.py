"""Every 2D measure that a set's labels and a set of predictions allow."""

from dataclasses import replace

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.evaluate import crowd2d, person2d
from kinetrace.evaluate.joints import note_on_lacking
from kinetrace.evaluate.metrics2d import SIGMAS
from kinetrace.evaluate.poses2d import NOBODY, Poses
from kinetrace.evaluate.result import Evaluation, Figures, Table
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Role

_OUR_NAMES = {"crown": "head_top", "upper_neck": "neck"}
_PUBLISHED = {"oks": crowd2d.oks_figures, "aic": crowd2d.aic_figures}


def scored(labelled: LabelledSet, found: Poses, detected: Poses | None, split: str, measured: str) -> Evaluation:
    """`detected` are the boxes to score, if they are not those of the poses."""
    wanted = tuple(joint for joint in labelled.labels.joints if joint not in labelled.unscored)
    renamed = {ours: theirs for ours, theirs in _OUR_NAMES.items() if ours not in wanted and theirs not in found.joints}
    found = replace(found, joints=tuple(renamed.get(joint, joint) for joint in found.joints))
    joints = tuple(joint for joint in wanted if joint in found.joints or not len(found))
    given = bool((found.answers != NOBODY).any())
    boxed = None if given or not labelled.all_boxed else found if detected is None else detected
    if not joints and boxed is None:
        raise InputError(f"{measured}: it has none of the joints of {labelled.title}: {', '.join(wanted)}.")
    notes = [*labelled.notes, *_notes(labelled, found, boxed, wanted, joints)]
    if labelled.protocol == "mot":
        people, found = crowd2d.without_distractors(labelled, found.boxed())
        boxed = found if detected is None else crowd2d.without_distractors(labelled, detected.boxed())[1]
        labelled = people
    elif boxed is not None:
        boxed = boxed.boxed()
    found = found.on(joints) if joints else found
    answers = person2d.answers_to(labelled, found) if joints else None

    def figures(pictures: np.ndarray) -> tuple[Figures, Table]:
        """Of the pictures that are marked."""
        rows, poses = pictures[labelled.labels.pictures], found.take(pictures[found.pictures])
        boxes = None if boxed is None else boxed.take(pictures[boxed.pictures])
        return _figures(labelled.take(rows), poses, boxes, None if answers is None else answers[rows])

    actions = np.array([picture.action for picture in labelled.pictures])
    metrics, per_joint = figures(np.ones(len(actions), bool))
    names = sorted(set(actions[labelled.labels.pictures].tolist()) - {""})
    methods = crowd2d.methods(labelled.protocol) | person2d.methods(labelled)
    return Evaluation(
        dataset=labelled.title,
        split=split,
        measured=measured,
        size={"pictures": len(actions), "people": int(labelled.having(Role.PERSON).sum())},
        joints=joints,
        metrics=metrics,
        methods={name: text for name, text in methods.items() if name in metrics},
        ground_truth=(person2d.MATCHING,) * bool(joints and not (given or labelled.alone)),
        per_joint=per_joint,
        per_action={name: figures(actions == name)[0] for name in names},
        notes=tuple(notes),
    )


def _figures(
    labelled: LabelledSet, found: Poses, boxed: Poses | None, answers: np.ndarray | None
) -> tuple[Figures, Table]:
    """The set's published measure comes first. With no `answers`, there are no joints to score."""
    figures, table = crowd2d.mot_figures(labelled, found) if labelled.protocol == "mot" else {}, Table()
    if answers is not None:
        if labelled.protocol in _PUBLISHED:
            figures = _PUBLISHED[labelled.protocol](labelled, found)
        if labelled.protocol == "posetrack":
            table = crowd2d.posetrack_table(labelled, found)
            names = dict.fromkeys(name for row in table.values() for name in row)
            figures = {name: float(np.mean([row[name] for row in table.values() if name in row])) for name in names}
        tally, order = person2d.tally_of(labelled, answers, found.joints), person2d.methods(labelled)

        def ordered(means: Figures) -> Figures:
            return {name: means[name] for name in order if name in means}

        figures |= ordered(tally.means())
        table = {joint: table.get(joint, {}) | ordered(row) for joint, row in tally.per_joint(found.joints).items()}
    return figures | ({} if boxed is None else crowd2d.box_figures(labelled, boxed)), table


def _notes(
    labelled: LabelledSet, found: Poses, boxed: Poses | None, wanted: tuple[str, ...], joints: tuple[str, ...]
) -> list[str]:
    notes = note_on_lacking(wanted, joints) if joints else []
    if labelled.protocol == "oks" and (left_out := [joint for joint in joints if joint not in SIGMAS]):
        notes.append(f"AP and AR leave out the joints whose scatter is not published: {', '.join(left_out)}.")
    if not len(found):
        notes.append("There is no prediction at all, so everyone is missed.")
    if labelled.alone and joints and (np.bincount(found.pictures) > 1).any():
        notes.append("Of several people in a picture, the one whose size times score is greatest is scored.")
    if boxed is not None and np.isnan((found if labelled.protocol == "mot" else boxed).boxes).any():
        notes.append("The poses have no boxes, so each is given one that reaches a little past its joints.")
    if labelled.protocol in ("mot", "posetrack") and (found.tracks == NOBODY).any():
        notes.append("The predictions have no identities, so tracking is not measured.")
    return notes
