"""A round-robin queue, so that one student's submissions delay another's by at most one job."""

from collections import deque
from collections.abc import Hashable, Iterator


class FairQueue[Item]:
    """Items grouped by key. Each key has at most one item in progress, and keys take turns."""

    def __init__(self) -> None:
        #: In the order of their turns. The first item of an active key is in progress.
        self._items_by_key: dict[Hashable, deque[Item]] = {}
        self._active_keys: set[Hashable] = set()

    def __bool__(self) -> bool:
        return bool(self._items_by_key)

    def __iter__(self) -> Iterator[Item]:
        """Iterate over the waiting items and those in progress."""
        return (item for items in self._items_by_key.values() for item in items)

    @property
    def can_start(self) -> bool:
        """Whether `start_next` would return an item."""
        return len(self._items_by_key) > len(self._active_keys)

    def add_item(self, key: Hashable, item: Item) -> None:
        self._items_by_key.setdefault(key, deque()).append(item)

    def start_next(self) -> tuple[Hashable, Item]:
        """Mark the next item as in progress, and return it with its key. Requires `can_start`."""
        key = next(key for key in self._items_by_key if key not in self._active_keys)
        self._active_keys.add(key)
        return key, self._items_by_key[key][0]

    def finish_item(self, key: Hashable) -> None:
        """Remove the item in progress for `key`, and move that key behind every other."""
        self._active_keys.remove(key)
        items = self._items_by_key.pop(key)
        items.popleft()
        if items:
            self._items_by_key[key] = items

    def cancel_active(self) -> None:
        """Return every item in progress to the waiting state. Each keeps its turn."""
        self._active_keys.clear()
