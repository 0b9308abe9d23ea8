"""The one family of exceptions that users are meant to see, as a message without a traceback."""


class DepthCompletionError(Exception):
    """Says what was seen, what was expected and what to do next."""


class BadInputError(DepthCompletionError, ValueError):
    """A message, array or file that cannot be used."""


class NotReadyError(DepthCompletionError):
    """A frame lacks something that may still arrive, such as a transform or a calibration."""
