import dataclasses
import threading
import weakref

import pytest

from s4jax.data.prefetch import ahead, copies


@pytest.mark.parametrize("count", [0, 1, 3, 50])
def test_a_stream_comes_through_whole_and_in_order(count):
    items = [None, *range(count)][:count]
    assert list(ahead(items, 3)) == items


def test_a_stream_runs_ahead_of_a_busy_consumer_but_only_so_far():
    made, is_ahead = [], threading.Event()

    def stream():
        for number in range(100):
            made.append(number)
            if number == 4:
                is_ahead.set()
            yield number

    consumer = ahead(stream(), 4)
    assert next(consumer) == 0
    assert is_ahead.wait(30)
    consumer.close()
    assert made == [0, 1, 2, 3, 4]


def test_a_failure_reaches_the_consumer_after_the_items_before_it():
    consumer = ahead((1 / number for number in (1, 0, 2)), 4)
    assert next(consumer) == 1
    with pytest.raises(ZeroDivisionError):
        next(consumer)


@dataclasses.dataclass(frozen=True)
class Picture:
    number: int


def test_copies_may_be_read_at_any_pace_and_keep_only_what_a_reader_still_needs():
    alive = weakref.WeakSet()

    def pictures():
        for number in range(100):
            alive.add(picture := Picture(number))
            yield picture

    slow, fast = copies(pictures(), 2)
    assert [next(fast).number for _ in range(3)] == [0, 1, 2]
    for number, (behind, before) in enumerate(zip(slow, fast, strict=False)):
        assert (behind.number, before.number) == (number, number + 3)
        assert len(alive) <= 6
    assert [picture.number for picture in slow] == [98, 99]
