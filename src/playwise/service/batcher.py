"""Dynamic batching of requests for quests: those that are waiting share one read and one commit.

One thread serves all batches. More would gain nothing under the GIL, and lose time contending for it.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import NamedTuple

from playwise.engine.offers import Offer, OfferRequest
from playwise.store.database import Unavailable

_MAX_BATCH = 32
_MAX_QUEUE_SECONDS = 5.0


class _Queued(NamedTuple):
    request: OfferRequest
    reply: asyncio.Future[Offer]
    deadline: float


class Batcher:
    """Only the event loop's thread uses it. Nobody waits for a batch to fill."""

    def __init__(self, offer_all: Callable[[Sequence[OfferRequest]], Sequence[Offer | Exception]]) -> None:
        self._offer_all = offer_all
        self._thread = ThreadPoolExecutor(1, "playwise-batcher")
        self._queue: deque[_Queued] = deque()
        self._serving: asyncio.Task[None] | None = None

    def offer(self, request: OfferRequest) -> asyncio.Future[Offer]:
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Offer] = loop.create_future()
        self._queue.append(_Queued(request, reply, monotonic() + _MAX_QUEUE_SECONDS))
        if self._serving is None or self._serving.done():
            self._serving = loop.create_task(self._serve())
        return reply

    async def _serve(self) -> None:
        queue, loop = self._queue, asyncio.get_running_loop()
        while True:
            while queue and queue[0].deadline < monotonic():
                _resolve(queue.popleft().reply, Unavailable("requests for quests are queueing for too long"))
            if not queue:
                return
            batch = [queue.popleft() for _ in range(min(len(queue), _MAX_BATCH))]
            requests = [each.request for each in batch]
            try:
                results = await loop.run_in_executor(self._thread, self._offer_all, requests)
            except Exception as error:
                results = [error] * len(requests)
            for each, result in zip(batch, results, strict=True):
                _resolve(each.reply, result)
            # Lets the loop send the replies and queue new requests before the thread takes the GIL again.
            await asyncio.sleep(0)


def _resolve(reply: asyncio.Future[Offer], result: Offer | Exception) -> None:
    if reply.cancelled():
        return
    if isinstance(result, Exception):
        reply.set_exception(result)
    else:
        reply.set_result(result)
