"""How results on a 3D set are published."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    """The defaults are those of most lifters' papers.

    Attributes:
        layout: the files that the set needs, in words.
        views: the cameras, in the order in which others' files list them.
        own_order: the joints as the set's files order them, if `Sequence3D.skeleton` does not.
        by_action: whether the whole is the mean of its actions, and not of its frames.
        pck_joints: those that 3DPCK and its AUC count, if not all.
        pck_mm: the threshold of 3DPCK.
        auc_mm: the thresholds whose 3DPCK is averaged.
        true_bones: (parent, child) bones, parents first, that are given their true lengths before 3DPCK.
        crowds: whether a picture has several labelled people, to whom predictions must be matched.
        absolute: whether the truth's distance from the camera can be trusted.
        true_pixels: whether the set has 2D truth to lift.
    """

    title: str
    layout: str
    splits: tuple[str, ...] = ("train", "test")
    views: tuple[str, ...] = ()
    own_order: tuple[str, ...] = ()
    by_action: bool = False
    pck_joints: tuple[str, ...] = ()
    pck_mm: int = 150
    auc_mm: range = range(0, 151, 5)
    true_bones: tuple[tuple[str, str], ...] = ()
    crowds: bool = False
    absolute: bool = True
    true_pixels: bool = True
    notes: tuple[str, ...] = ()
