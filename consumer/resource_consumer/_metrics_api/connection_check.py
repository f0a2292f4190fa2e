"""Just enough of Redis for KEDA's `redis` scaler, which pings as it is built and then asks for a list's length."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress

_LONGEST_ARGUMENT = 2**16


async def answer_as_redis(
    is_reachable: Callable[[], bool], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Serve one connection. Every list is empty, so the trigger asks for no pod, and can only fail to be built."""
    with closing(writer), suppress(ValueError, EOFError, ConnectionError):
        while True:
            command = await read_command(reader)
            if command == b"PING":
                writer.write(b"+PONG\r\n" if is_reachable() else b"-ERR the run has made a source unreachable\r\n")
            else:
                writer.write(b":0\r\n" if command in (b"EVAL", b"LLEN") else b"-ERR unknown command\r\n")
            await writer.drain()


async def read_command(reader: asyncio.StreamReader) -> bytes:
    """Read an array of strings, each after its length, and give the first."""
    command = b""
    for _ in range(int((await reader.readline())[1:])):
        length = int((await reader.readline())[1:])
        if length > _LONGEST_ARGUMENT:
            raise ValueError
        argument = await reader.readexactly(length + 2)
        command = command or argument.strip().upper()
    return command
