"""Working on other threads while this one reads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


def map_in_order(
    function: Callable[[_Item], _Value],
    items: Iterable[_Item],
    threads: int,
    stop: Event | None = None,
) -> Iterator[_Value]:
    """As `map`, on `threads` workers. Unlike an executor's `map`, it reads only just ahead.

    After an error or a Ctrl-C it waits for the workers, so it first sets `stop` for them to see.
    """
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[_Value]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            if stop is not None:
                stop.set()
