"""Errors that a user can put right."""


class KinetraceError(Exception):
    """Something the user can fix. The message names the thing, the cause and the fix."""


class InputError(KinetraceError):
    """A file or an option cannot be used as given."""


class ModelError(KinetraceError):
    """Weights or a sample are missing, damaged or out of reach."""
