"""Dynamic batching of requests for quests, with numbers in place of requests and offers."""

import asyncio
import threading

from playwise.service import batcher
from playwise.store.database import Unavailable


def through_a_batcher(answer, count):
    """The replies to one request and to `count` more that arrive while it is served, and the batches."""
    batches, started, go_on = [], threading.Event(), threading.Event()

    def offer_all(requests):
        batches.append(list(requests))
        started.set()
        assert go_on.wait(60)
        return answer(requests)

    async def ask():
        queue = batcher.Batcher(offer_all)
        first = queue.offer(0)
        assert await asyncio.to_thread(started.wait, 60)
        others = [queue.offer(number + 1) for number in range(count)]
        go_on.set()
        return await asyncio.wait_for(asyncio.gather(first, *others, return_exceptions=True), 60)

    return asyncio.run(ask()), batches


def test_those_who_wait_are_served_together_and_each_gets_their_own_reply():
    replies, batches = through_a_batcher(lambda asked: [KeyError() if n == 2 else -n for n in asked], 40)
    assert batches == [[0], list(range(1, 33)), list(range(33, 41))]
    assert (replies[:2], type(replies[2]), replies[-1]) == ([0, -1], KeyError, -40)


def test_a_batch_that_fails_does_not_stop_the_next():
    replies, _ = through_a_batcher(lambda asked: [1 / n for n in asked], 2)
    assert (type(replies[0]), replies[1:]) == (ZeroDivisionError, [1, 0.5])


def test_a_request_that_has_queued_too_long_is_refused_and_not_served(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(batcher, "monotonic", lambda: now[0])
    replies, batches = through_a_batcher(lambda asked: now.insert(0, 6) or asked, 2)
    assert (batches, list(map(type, replies))) == ([[0]], [int, Unavailable, Unavailable])
