"""One exception for each kind of failure. Where Python has a class for the same thing, it is a base."""

from typing import ClassVar


class Error(Exception):
    """Any failure of the engine. `kind` is the name of its `baton::Errc`."""

    kind: ClassVar[str] = "internal"


class InvalidArgument(Error, ValueError):
    """The caller's input is wrong, and will be wrong again."""

    kind = "invalid_argument"


class NotFound(Error, LookupError):
    """No such region."""

    kind = "not_found"


class Denied(Error, PermissionError):
    """A wrong key, a revoked peer, or access that was not granted."""

    kind = "denied"


class OutOfRange(Error, IndexError):
    """A span leaves its region, or an index its table."""

    kind = "out_of_range"


class Incompatible(Error):
    """The two sides differ in version or settings."""

    kind = "incompatible"


class Unavailable(Error, ConnectionError):
    """The other side cannot be reached, or went away."""

    kind = "unavailable"


class WouldBlock(Error, BlockingIOError):
    """A queue is full. Nothing was done; try again."""

    kind = "would_block"


class Exhausted(Error):
    """Out of memory or descriptors."""

    kind = "exhausted"


class TimedOut(Error, TimeoutError):
    """The transfer's own timeout ran out, which ended it."""

    kind = "timed_out"


class Cancelled(Error):
    """The transfer was cancelled, or its peer or agent was closed."""

    kind = "cancelled"


class Fenced(Error):
    """The owner of the destination fenced this write."""

    kind = "fenced"


class ProtocolError(Error):
    """The other side sent bytes that make no sense."""

    kind = "protocol"


BY_KIND = {Error.kind: Error} | {error.kind: error for error in Error.__subclasses__()}
