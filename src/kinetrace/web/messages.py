"""Translates the library's errors and notes for the app: options become controls, and files get the user's names.

The translation depends only on the names of arguments, flags and commands, so messages can be reworded freely.
"""

import html
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from kinetrace.core.errors import FLAGS, translate_to_flags
from kinetrace.web.store import Upload

# The label in `pages/app.html` of the control that corresponds to each flag.
CONTROLS = {
    "--cutoff": "Filter",
    "--fps": "Frame rate",
    "--height": "Height",
    "--hands": "Hands",
    "--face": "Face",
    "--mirror": "Mirror image",
    "--mirrored": "Mirrored",
    "--no-mirror": "Same side",
    "--parts": "Body parts",
    "--person": "Person",
    "--quality": "Quality",
    "--reference-person": "Compare with",
    "--rotate": "Rotate",
    "--rubric": "Rubric",
    "--standing": "Standing trial",
}
_COMMANDS = {"`kinetrace run`": "a single-camera recording", "`kinetrace fuse`": "“Add a camera”"}
# A flag as a word of its own, with the verb that introduces it on the command line and its number, if any.
_FLAG = re.compile(
    r"(?P<verb>\b(?:[Pp]ass|[Gg]ive) )?(?<![^\s(])(?P<flag>--[a-z-]+)(?P<number> \d+)?(?=[.,:;)]*(?:\s|$))"
)
_OTHER_COMMAND = re.compile(r"`kinetrace [^`]*`")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`“-])")
_CLAUSE_START = re.compile(r"(?=[,;] (?:or|and) |; )")
_PAGE_TEXT = re.compile(r"(<(script|style)\b.*?</\2>)|(?<=>)[^<>]*(?:--|`)[^<>]*(?=<)", re.DOTALL)
_STAGES = {"Downloading": "Downloading the pose models"}


def translate_options(message: str) -> str:
    """Replaces arguments, flags and commands with the app's controls. Advice that needs the command line is dropped."""

    def translate(match: re.Match[str]) -> str:
        verb, flag, number = (match[name] or "" for name in ("verb", "flag", "number"))
        if flag not in CONTROLS:
            return match[0]
        if not verb:
            return f"“{CONTROLS[flag]}”{number}"
        return f"{'Set' if verb[0].isupper() else 'set'} “{CONTROLS[flag]}”{number and ' to'}{number}"

    message = _FLAG.sub(translate, translate_to_flags(message))
    for command, replacement in _COMMANDS.items():
        message = message.replace(command, replacement)
    sentences = filter(None, map(_drop_command_line_advice, _SENTENCE_END.split(message)))
    return " ".join(sentences) or (message and "This needs an option that only kinetrace's command line has.")


def _drop_command_line_advice(sentence: str) -> str:
    """Keeps the clauses before the first one that names a flag or a command."""
    clauses = _CLAUSE_START.split(sentence)
    for index, clause in enumerate(clauses):
        if _OTHER_COMMAND.search(clause) or any(match["flag"] in FLAGS.values() for match in _FLAG.finditer(clause)):
            return "".join(clauses[:index]) + "." if index else ""
    return sentence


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


def translate_stage(stage: str, uploads: Iterable[Upload]) -> str:
    return restore_file_names(_STAGES.get(stage, stage), uploads)


def translate_page(page: Path, uploads: list[Upload]) -> None:
    """Translates the text of a report or a score page in place, including the notes that the page itself adds."""

    def translate(match: re.Match[str]) -> str:
        text = html.unescape(match[0])
        if match[1] or any(upload.name in text for upload in uploads):  # A name may look like a flag.
            return match[0]
        return html.escape(translate_options(text), quote=False)

    text = _PAGE_TEXT.sub(translate, page.read_bytes().decode())
    page.write_bytes(restore_file_names(text, uploads, html.escape).encode())


def translate_error(error: Exception, uploads: Iterable[Upload], app_folder: Path) -> str:
    """Translates an error's message, and removes the app's folders from any paths in it."""
    folders = re.escape(str(app_folder)) + r"([\\/][\w.-]+)*[\\/]"
    return translate_message(re.sub(folders, "", str(error)), uploads)
