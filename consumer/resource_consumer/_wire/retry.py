"""Trying again, for as long as the tick lasts."""

from collections.abc import Awaitable, Callable

import anyio

from .replies import NetworkError, Reply

_PAUSES = (0.05, 0.2, 0.8, 3.2)
_TOO_MANY_REQUESTS = 429


async def with_retries(attempt: Callable[[], Awaitable[Reply]], deadline: float, *, idempotent: bool) -> Reply:
    """Try until `deadline`. A request that is not idempotent is repeated only when it provably had no effect."""
    for pause in _PAUSES:
        try:
            reply = await attempt()
        except NetworkError as error:
            if not (idempotent or error.never_left) or anyio.current_time() + pause >= deadline:
                raise
        else:
            pause = max(pause, reply.retry_after)
            safe = reply.status == _TOO_MANY_REQUESTS or (idempotent and reply.status >= 500)
            if not safe or anyio.current_time() + pause >= deadline:
                return reply
        await anyio.sleep(pause)
    return await attempt()
