"""The exceptions that the Python API raises."""


class Error(Exception):
    """The command gave no result, for example because its database is out of reach."""


class UsageError(Error):
    """The keywords or the files are wrong, and no model was called. The command exits with 2 in this case."""


class NotPassed(Error, AssertionError):
    """Raised by `raise_for_status` for a result whose exit code is not 0."""
