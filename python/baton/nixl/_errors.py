"""NIXL's exceptions, and which of them stands for each of Baton's."""

from baton.errors import Error


class nixlError(Exception): ...


class nixlNotPostedError(nixlError): ...


class nixlInvalidParamError(nixlError): ...


class nixlBackendError(nixlError): ...


class nixlNotFoundError(nixlError): ...


class nixlMismatchError(nixlError): ...


class nixlNotAllowedError(nixlError): ...


class nixlRepostActiveError(nixlError): ...


class nixlUnknownError(nixlError): ...


class nixlNotSupportedError(nixlError): ...


class nixlRemoteDisconnectError(nixlError): ...


class nixlCancelledError(nixlError): ...


class nixlNoTelemetryError(nixlError): ...


_BY_KIND = {
    "invalid_argument": nixlInvalidParamError,
    "out_of_range": nixlInvalidParamError,
    "not_found": nixlNotFoundError,
    "denied": nixlNotAllowedError,
    "incompatible": nixlMismatchError,
    "unavailable": nixlRemoteDisconnectError,
    "cancelled": nixlCancelledError,
    "fenced": nixlCancelledError,
}


def translate(error: Error, advice: str = "") -> nixlError:
    return _BY_KIND.get(error.kind, nixlBackendError)(f"{error}{advice}")


class _Translating:
    """`with translating:` raises NIXL's exceptions in place of Baton's."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Error):
            raise translate(error) from error


translating = _Translating()
