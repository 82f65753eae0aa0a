"""Opens a file or a stream for reading, alike in each PyAV that our Pythons get."""

import warnings
from typing import Any

import av
from av.container import InputContainer

# Old cameras write tags that are not UTF-8. PyAV 19, which needs Python 3.12, always bears them and has no option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
# It also warns of options that are meant for another kind of container.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def open_input(address: str, **settings: Any) -> InputContainer:
    return av.open(address, "r", **settings, **_ANY_TAGS)
