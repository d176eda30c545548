"""A block's message ports, and what it must know of the blocks at their other ends."""

import time
from collections.abc import Sequence
from typing import Any

import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.inlet import Inlet
from gnuradio.widelane.base.messages import Pmt, symbol

_POLL_S = 0.001  # GNU Radio gives no signal when a queue empties or a block stops
_open_ports: set["MessagePorts"] = set()  # of every block that is running


def end_block(block: Any) -> None:
    """End a block that has no streams, as the scheduler does when the block's sender ends."""
    block.to_basic_block()._post(symbol("system"), pmt.cons(symbol("done"), pmt.from_long(1)))


class MessagePorts:
    """Messages arrive at the inlet, and leave through a relay that outlives the inlet.

    Args:
        title: The name that GNU Radio shows for the relay.
        inlet: The inner sink that has the message inputs.
        outputs: The names of the message outputs.
    """

    def __init__(self, title: str, inlet: Inlet, outputs: Sequence[str]) -> None:
        self.inlet, self.outputs = inlet, outputs
        self.sets_the_pace = False
        self.relay = gr.basic_block(title, None, None)
        for port in outputs:
            self.relay.message_port_register_out(symbol(port))

    def open(self, *, sets_the_pace: bool) -> None:
        """The block starts. If it `sets_the_pace`, senders of large messages wait for it."""
        self.sets_the_pace = sets_the_pace
        _open_ports.add(self)

    def close(self) -> None:
        """The block has stopped, and has sent its last message."""
        _open_ports.discard(self)

    def has_readers(self, port: str) -> bool:
        return not pmt.is_null(self.relay.message_subscribers(symbol(port)))

    def send(self, port: str, message: Pmt) -> None:
        self.relay.message_port_pub(symbol(port), message)

    def inputs_fed(self, port: str, reader: "MessagePorts") -> list[str]:
        """The inputs of `reader` to which our output `port` is connected."""
        subscribers = self.relay.message_subscribers(symbol(port))
        return [
            name
            for name in reader.inlet.message_inputs
            if pmt.list_has(subscribers, pmt.cons(reader.inlet.alias_pmt(), symbol(name)))
        ]

    def wait_for_readers(self, port: str) -> None:
        """Wait until the blocks that set the pace have taken all that was sent from `port`."""
        for reader in self._others():
            if not reader.sets_the_pace:
                continue
            for name in self.inputs_fed(port, reader):
                while reader in _open_ports and not reader.inlet.empty_p(symbol(name)):
                    time.sleep(_POLL_S)

    def take_last_messages(self) -> None:
        """Go on handling messages until all of our blocks that send them here have stopped."""
        while self._has_running_sender():
            self.inlet.handle_waiting_messages()
            time.sleep(_POLL_S)
        self.inlet.handle_waiting_messages()

    def _has_running_sender(self) -> bool:
        return any(
            sender.inputs_fed(port, self) for sender in self._others() for port in sender.outputs
        )

    def _others(self) -> set["MessagePorts"]:
        return _open_ports.copy() - {self}  # a copy, since other threads change the set
