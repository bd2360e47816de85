"""Why something does not work, for as long as it does not."""

import time

# What is mended within this is no incident: a call that is repeated, or a lock that changes hands.
BLIP_S = 1


class Failure:
    """False while all is well."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._since_s = 0.0

    def __bool__(self) -> bool:
        return self.reason is not None

    @property
    def lasts(self) -> bool:
        return bool(self) and time.monotonic() - self._since_s >= BLIP_S

    def note(self, cause: object) -> None:
        if not self:
            self._since_s = time.monotonic()
        self.reason = str(cause)

    def clear(self) -> None:
        self.reason = None
