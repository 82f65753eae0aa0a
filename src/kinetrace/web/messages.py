"""Translates the library's errors and notes for the app: options become controls, and files get the user's names.

The translation depends only on the names of arguments, flags and commands, so messages can be reworded freely.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from kinetrace.core.errors import FLAGS, translate_to_flags
from kinetrace.web.store import Upload

# The label in `pages/app.html` of the control that corresponds to each flag.
CONTROLS = {
    "--fps": "Frame rate",
    "--height": "Height",
    "--mirror": "Mirror image",
    "--no-mirror": "Same side",
    "--person": "Person",
    "--quality": "Quality",
    "--reference-person": "Compare with",
    "--rubric": "Rubric",
}
_COMMANDS = {"`kinetrace run`": "a single-camera recording", "`kinetrace fuse`": "“Add a camera”"}
# A flag as a word of its own, with the verb that introduces it on the command line, if any.
_FLAG = re.compile(r"(?P<verb>\b(?:[Pp]ass|[Gg]ive) )?(?<![^\s(])(?P<flag>--[a-z-]+)(?=[.,:;)]*(?:\s|$))")


def translate_options(message: str) -> str:
    """Replaces arguments, flags and commands with the app's controls, and says which flags have no control."""
    unavailable: list[str] = []

    def translate(match: re.Match[str]) -> str:
        verb, flag = match["verb"] or "", match["flag"]
        if flag in CONTROLS:
            return f"{verb and ('Set ' if verb[0].isupper() else 'set ')}“{CONTROLS[flag]}”"
        if flag in FLAGS.values() and flag not in unavailable:
            unavailable.append(flag)
        return match[0]

    message = _FLAG.sub(translate, translate_to_flags(message))
    for command, replacement in _COMMANDS.items():
        message = message.replace(command, replacement)
    if unavailable:
        verb = "is" if len(unavailable) == 1 else "are"
        message += f" ({' and '.join(unavailable)} {verb} available only on the command line.)"
    return message


def restore_file_names(text: str, uploads: Iterable[Upload], escape: Callable[[str], str] = str) -> str:
    """Replaces the random names under which uploads are stored with their original names, except at the end of a URL.

    `escape` is applied to each original name, for text that is HTML.
    """
    names = {stored: escape(upload.name) for upload in uploads for stored in (upload.stored, Path(upload.stored).stem)}
    if not names:
        return text
    return re.sub(f"(?<!/)(?:{'|'.join(map(re.escape, names))})", lambda match: names[match[0]], text)


def translate_message(message: str, uploads: Iterable[Upload]) -> str:
    return restore_file_names(translate_options(message), uploads)


def translate_error(error: Exception, uploads: Iterable[Upload], app_folder: Path) -> str:
    """Translates an error's message, and removes the app's folders from any paths in it."""
    folders = re.escape(str(app_folder)) + r"([\\/][\w.-]+)*[\\/]"
    return translate_message(re.sub(folders, "", str(error)), uploads)
