"""The controller's side of a ticker."""

import asyncio
from collections.abc import Sequence

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric_lab.ticker import ACCEPTED, Stream, socket_address


async def generate(
    address: str, packets: Sequence[bytes], period_real_ns: int, stream: str = ""
) -> None:
    request = Stream.model_construct(name=stream, packets=list(packets), period_ns=period_real_ns)
    try:
        reader, writer = await asyncio.open_unix_connection(socket_address(address))
        try:
            writer.write(f"{request.model_dump_json()}\n".encode())
            answer = (await reader.readuntil()).strip()
        finally:
            writer.close()
    except (OSError, EOFError) as error:
        raise SwitchUnreachableError(f"the ticker at {address} does not answer: {error}") from None
    if answer != ACCEPTED:
        cause = answer.decode(errors="replace")
        raise RequestRefusedError(f"the ticker at {address} refused: {cause}")
