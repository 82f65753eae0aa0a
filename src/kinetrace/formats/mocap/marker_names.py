"""Maps the marker names of the common marker sets to anatomical landmarks."""

import re

# Names are compared in lower case, without punctuation or side. A landmark that is named after a joint is the joint
# centre in a keypoint set, but a skin marker in a set that has pelvis markers.
_SIDED_LANDMARKS = {
    "asis": "asis asi ias fwt waistfront",
    "psis": "psis psi ips bwt waistback",
    "hip_centre": "hjc fep hipjc",
    "hip": "hip",
    "knee_centre": "kjc feo kneejc",
    "knee": "knee",
    "knee_lateral": "kne kneelat kneelateral latknee lknee kneeout kneestudy lfc lfe fle le",
    "knee_medial": "knm kneemed kneemedial medknee mknee kneein mfc mfe fme me",
    "ankle_centre": "ajc tio anklejc",
    "ankle": "ankle",
    "ankle_lateral": "ank anklelat anklelateral latankle lankle ankleout anklestudy lmal mal fal lm",
    "ankle_medial": "med mma anklemed anklemedial medankle mankle anklein mmal tam mm",
    "heel": "heel hee cal calc ca fcc heelback",
    "toe_tip": "bigtoe toetip footindex",
    "toe": "toe",
    "metatarsal_1": "mt1 fm1 fm fmh 1meta toemed toein forefootin",
    "metatarsal_2": "mt2 fm2 sm smh",
    "metatarsal_5": "mt5 fm5 vm vmh 5meta toelat toeout forefootout",
    "shoulder_centre": "sjc hup shoulderjc",
    "shoulder": "shoulder",
    "acromion": "sho acr acromion acromium acrotip sae saj caj shouldertop shoulderstudy",
    "elbow_centre": "ejc huo elbowjc",
    "elbow": "elbow",
    "elbow_lateral": "elb elbowlat elbowlateral lelbow elbowout lel hle epicl",
    "elbow_medial": "elbowmed elbowmedial melbow elbowin mel mep hme epicm",
    "wrist_centre": "wjc rao wristjc",
    "wrist": "wrist wri",
    "wrist_lateral": "wra wristlat lwrist wristin faradius rsp stylr",
    "wrist_medial": "wrb wristmed mwrist wristout faulna usp stylu",
    "hand": "hand fin",
    "knuckle_2": "hm2 index",
    "knuckle_5": "hm5 pinky",
    "ear": "ear",
    "head_front": "fhd",
    "head_back": "bhd",
}
_MIDLINE_LANDMARKS = {
    "sacrum": "sacr sacrum sacral vsacral",
    "c7": "c7 cv7",
    "jugular_notch": "clav sjn",
    "t10": "t10 tv10",
    "xiphoid": "strn xiph sxs",
    "spine_centre": "spinejc",
    "thorax_centre": "thoraxjc",
    "neck_centre": "neckjc",
    "head_centre": "headjc",
    **{joint: joint for joint in ("spine", "thorax", "neck", "head")},
}
_SIDED_LANDMARK_BY_NAME = {name: part for part, names in _SIDED_LANDMARKS.items() for name in names.split()}
_MIDLINE_LANDMARK_BY_NAME = {name: part for part, names in _MIDLINE_LANDMARKS.items() for name in names.split()}
_SIDE_BY_AFFIX = {"left": "left", "right": "right", "l": "left", "r": "right"}
NO_SIDE = "either"


def find_landmark(name: str) -> str | None:
    """Returns a landmark such as `left_knee_lateral` or `sacrum`. A limb marker without a side gets `NO_SIDE`."""
    normalized = re.sub("[^a-z0-9]", "", name.lower())
    return _look_up(normalized) or _look_up(normalized.removesuffix("study"))  # OpenCap's suffix


def _look_up(normalized: str) -> str | None:
    if normalized in _MIDLINE_LANDMARK_BY_NAME:
        return _MIDLINE_LANDMARK_BY_NAME[normalized]
    for strip in (str.removeprefix, str.removesuffix):
        for affix, side in _SIDE_BY_AFFIX.items():
            if (rest := strip(normalized, affix)) != normalized and rest in _SIDED_LANDMARK_BY_NAME:
                return f"{side}_{_SIDED_LANDMARK_BY_NAME[rest]}"
    return f"{NO_SIDE}_{_SIDED_LANDMARK_BY_NAME[normalized]}" if normalized in _SIDED_LANDMARK_BY_NAME else None
