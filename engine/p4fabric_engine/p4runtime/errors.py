"""How a request is refused."""

from collections.abc import Sequence

from finsy.proto import p4r
from grpc import StatusCode


class RpcError(Exception):
    """If parts of a batch failed, the code is UNKNOWN and `updates` has the outcome of each part.

    `entities` is then what the other parts of a read found.
    """

    def __init__(
        self,
        code: StatusCode,
        message: str,
        updates: Sequence[p4r.Error] = (),
        entities: Sequence[p4r.Entity] = (),
    ) -> None:
        super().__init__(message)
        self.code, self.message = code, message
        self.updates, self.entities = list(updates), list(entities)

    @property
    def canonical_code(self) -> int:
        return self.code.value[0]


def batch_error(
    size: int, failures: dict[int, RpcError], entities: Sequence[p4r.Entity] = ()
) -> RpcError:
    outcomes = [p4r.Error() for _ in range(size)]
    for index, error in failures.items():
        outcomes[index] = p4r.Error(canonical_code=error.canonical_code, message=error.message)
    index, error = next(iter(failures.items()))
    summary = f"{len(failures)} of {size} failed, first at index {index}: {error.message}"
    return RpcError(StatusCode.UNKNOWN, summary, outcomes, entities)


def invalid(message: str) -> RpcError:
    return RpcError(StatusCode.INVALID_ARGUMENT, message)


def not_found(message: str) -> RpcError:
    return RpcError(StatusCode.NOT_FOUND, message)


def already_exists(message: str) -> RpcError:
    return RpcError(StatusCode.ALREADY_EXISTS, message)


def denied(message: str) -> RpcError:
    return RpcError(StatusCode.PERMISSION_DENIED, message)


def exhausted(message: str) -> RpcError:
    return RpcError(StatusCode.RESOURCE_EXHAUSTED, message)


def failed_precondition(message: str) -> RpcError:
    return RpcError(StatusCode.FAILED_PRECONDITION, message)


def out_of_range(message: str) -> RpcError:
    return RpcError(StatusCode.OUT_OF_RANGE, message)


def unimplemented(message: str) -> RpcError:
    return RpcError(StatusCode.UNIMPLEMENTED, message)
