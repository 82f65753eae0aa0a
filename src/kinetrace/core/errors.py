"""Errors that a user can fix, and the translation of their messages for the command line.

A message names the library's arguments in backticks, in Python spelling: "Pass `fps`.", "Use `people=1`."
Anything else, such as a column or a key of a file, goes in quotes, so that it is not mistaken for an argument.
"""

import re


class KinetraceError(Exception):
    """Something that the user can fix. The message names the thing, the cause and the fix."""


class InputError(KinetraceError):
    """A file or an option cannot be used as given."""


class ModelError(KinetraceError):
    """Weights or the sample clip are missing or damaged, and cannot be downloaded."""


_SAME_NAME = """
    adapt angles arch augment batch board browser calibration cameras centimetres channels cluster colour_order cutoff
    decoder detections detector device distill end every every_frame everyone export flip flip_test fps fusion
    face hands height
    holdout images imu labels learning_rate lifter mass minutes mirror mirrored model noise output page part parts
    people person port published quality rate reference reference_person rotate rubric seed semi_supervised sheet
    shortcut size split squared_error standing start steps supervision takes teacher to true_boxes true_vertices
    validation validation_images vertices videos weights workers
    character in_place root_bone vmc depth focal
    frames method plain_search
"""
# The flag for each argument of the library. A test compares this table with the commands' options.
FLAGS = {name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "augmentation": "--augment",
    "formats": "--export",
    "max_upload_gb": "--max-upload",
    "name": "--set",
    "noise_px": "--noise",
}
# `argument` or `argument=value` as a word of its own, and so not inside a path.
_ARGUMENT = re.compile(r"(?<![^\s(])(?<!the extra )`(?P<name>\w+)(?:=(?P<value>[^`]+))?`(?=(?:'s)?[.,:;)]*(?:\s|$))")


def translate_to_flags(message: str) -> str:
    """Rewrites the arguments in an error message as flags: `flip_test` as --flip-test, `people=1` as --people 1.

    `mirror=False` becomes --no-mirror. Backticks around anything but an argument's name are left as they are.
    """

    def translate(match: re.Match[str]) -> str:
        flag, value = FLAGS.get(match["name"]), match["value"]
        if flag is None:
            return match[0]
        if value in (None, "True"):
            return flag
        if value == "False":
            return f"--no-{flag[2:]}"
        return f"{flag} " + ("none" if value == "None" else value.strip("\"'"))

    return _ARGUMENT.sub(translate, message)
