"""Where requests for quests queue. Those that wait together share one read and one commit.

One thread does them all. Several would gain nothing under the GIL, and lose by passing it around.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from playwise.engine.offers import Offer, OfferRequest
from playwise.store.database import Unavailable

_BATCH = 32
_PATIENCE_SECONDS = 5.0


class Batcher:
    """Only the event loop's thread uses it. Nobody waits for a batch to fill."""

    def __init__(self, offer_all: Callable[[Sequence[OfferRequest]], Sequence[Offer | Exception]]) -> None:
        self._offer_all = offer_all
        self._thread = ThreadPoolExecutor(1, "playwise-desk")
        self._queue: deque[tuple[OfferRequest, asyncio.Future[Offer], float]] = deque()
        self._serving: asyncio.Task[None] | None = None

    def offer(self, request: OfferRequest) -> asyncio.Future[Offer]:
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Offer] = loop.create_future()
        self._queue.append((request, reply, monotonic() + _PATIENCE_SECONDS))
        if self._serving is None or self._serving.done():
            self._serving = loop.create_task(self._serve())
        return reply

    async def _serve(self) -> None:
        queue, loop = self._queue, asyncio.get_running_loop()
        while True:
            while queue and queue[0][2] < monotonic():
                _settle(queue.popleft()[1], Unavailable("requests for quests are queueing for too long"))
            if not queue:
                return
            requests, replies, _ = zip(
                *(queue.popleft() for _ in range(min(len(queue), _BATCH))), strict=True
            )
            try:
                results = await loop.run_in_executor(self._thread, self._offer_all, requests)
            except Exception as error:
                results = [error] * len(requests)
            for reply, result in zip(replies, results, strict=True):
                _settle(reply, result)
            # The replies go out, and whoever has arrived meanwhile joins, before the thread wants the GIL.
            await asyncio.sleep(0)


def _settle(reply: asyncio.Future[Offer], result: Offer | Exception) -> None:
    if reply.cancelled():
        return
    if isinstance(result, Exception):
        reply.set_exception(result)
    else:
        reply.set_result(result)
