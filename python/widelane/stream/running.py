"""Runs one thread's part of a program on items and their tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widelane.stream.backends.runner import Runner
from widelane.stream.language.tags import Tag
from widelane.stream.tagging import Pocket

PIECE_ITEMS = 1 << 18  # that go from one thread to the next at a time
_SPARE_ITEMS = 4096  # the first guess at a call's output is its input and this many more


@dataclass(frozen=True)
class Result:
    """What one call of Program.process() made.

    Attributes:
        output: The items that were emitted.
        controls: The control values that were returned, in order.
        consumed: How many items were taken. That is all of them, unless the program is `done` or
            `is_limited`.
        done: Whether the program has ended.
        is_limited: Whether it stopped at the limit. It then has more to do, and wants the rest of
            the input again.
        ends: For each control value, how many items of `output` came before it. It is for a program
            that `has_packets`.
        tags: Those that the program has put on items of `output`, in order.
    """

    output: np.ndarray
    controls: list[Any]
    consumed: int
    done: bool
    is_limited: bool = False
    ends: list[int] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)


def tags_from(start: int, tags: Sequence[Tag]) -> list[Tag]:
    """The tags of the items from `start` on, counted from there."""
    return [tag._replace(at=tag.at - start) for tag in tags if tag.at >= start]


class Part:
    """A runner, with the pockets in which its code looks for each kind of tag on its input."""

    def __init__(self, runner: Runner, pockets: Mapping[str, Pocket]) -> None:
        self.runner = runner
        self._pockets = pockets
        self._items_taken = 0
        self._early_tags: list[Tag] = []  # of an item that has not been emitted yet
        for pocket in pockets.values():
            self._fill(pocket, index=-1, value=0)

    def _fill(self, pocket: Any, index: int, value: Any) -> None:
        self.runner.set(pocket.item_index, index)
        if pocket.value:
            self.runner.set(pocket.value, pocket.value.type(value))

    def run(self, items: np.ndarray, tags: Sequence[Tag], limit: int | None) -> Result:
        """Run on all the items, up to each tag in turn, with more room whenever that is full."""
        waiting = [tag for tag in reversed(tags) if tag.name in self._pockets]
        outputs, controls, ends, written = [], [], [], self._early_tags
        consumed = made = 0
        while True:
            while waiting and waiting[-1].at == consumed:
                tag = waiting.pop()
                self._fill(self._pockets[tag.name], self._items_taken, tag.value)
            piece = items[consumed : waiting[-1].at if waiting else None]
            room = len(piece) + _SPARE_ITEMS
            if not waiting:
                room = max(room, made)  # a long output doubles each time
            if limit is not None:
                room = min(limit - made, room if waiting else max(room, PIECE_ITEMS))
            progress = self.runner.run(piece, room)
            outputs.append(progress.output)
            for emitted, value in progress.controls:
                if isinstance(value, Tag):
                    written.append(value._replace(at=made + emitted))
                else:
                    controls.append(value)
                    ends.append(made + emitted)
            consumed += progress.taken
            self._items_taken += progress.taken
            made += len(progress.output)
            has_stopped = self.runner.done or self.runner.fault is not None
            has_more = not has_stopped and (len(progress.output) >= room or bool(waiting))
            if not has_more or (limit is not None and made >= limit):
                break
        self._early_tags = tags_from(made, written)
        return Result(
            output=np.concatenate(outputs) if len(outputs) > 1 else outputs[0],
            controls=controls,
            consumed=consumed,
            done=self.runner.done,
            is_limited=has_more,
            ends=ends,
            tags=[tag for tag in written if tag.at < made],
        )
