"""One key's items delay another key's next item by at most one job."""

from collections import Counter, defaultdict

from hypothesis import given
from hypothesis import strategies as st

from autograder.batch.watch.fair_queue import FairQueue

EVENTS = st.lists(st.sampled_from([*"aaabc", "start", "start", "finish", "finish"]), max_size=60)


@given(EVENTS)
def test_no_key_starts_twice_while_another_waits(events):
    queue, waiting, active = FairQueue(), defaultdict(list), []
    overtaken_counts = defaultdict(Counter)
    for index, event in enumerate(events):
        if event == "finish":
            if active:
                queue.finish_item(active.pop(0))
        elif event == "start":
            startable_keys = {key for key, items in waiting.items() if items} - set(active)
            assert queue.can_start == bool(startable_keys)
            if startable_keys:
                key, item = queue.start_next()
                assert key in startable_keys and item == waiting[key].pop(0)
                active.append(key)
                overtaken_counts[key].clear()
                for other_key in startable_keys - {key}:
                    overtaken_counts[other_key][key] += 1
                    assert overtaken_counts[other_key][key] == 1
        else:
            queue.add_item(event, index)
            waiting[event].append(index)


def test_cancelled_item_keeps_its_turn():
    queue = FairQueue()
    for key, item in [("a", 1), ("a", 2), ("b", 3)]:
        queue.add_item(key, item)
    queue.start_next()
    queue.cancel_active()
    assert [queue.start_next(), queue.start_next()] == [("a", 1), ("b", 3)]
