"""Turns the signals that end a process into a request to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ...core.common.processes import get_available_signals

_active_interrupts: list[threading.Event] = []  # of the `defer_interrupts` blocks in progress


class IterationInterrupted(KeyboardInterrupt):
    """An iteration was abandoned at a point where the learner's state can be saved."""


def raise_deferred_interrupt() -> None:
    """Call this while waiting for something without which the iteration cannot finish."""
    if any(interrupt.is_set() for interrupt in _active_interrupts):
        raise IterationInterrupted


@contextmanager
def defer_interrupts() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C, SIGTERM or a hang-up sets, so that the iteration can be saved.

    A second Ctrl-C or SIGTERM interrupts immediately. A second SIGHUP does not, because a closing
    terminal and its shell each send one. Under `nohup`, SIGHUP stays ignored.
    """
    interrupt = threading.Event()
    stop_signals = get_available_signals("SIGINT", "SIGTERM", "SIGBREAK")
    hangup_signals = [
        signal_number
        for signal_number in get_available_signals("SIGHUP")
        if signal.getsignal(signal_number) != signal.SIG_IGN
    ]
    previous_handlers = {}

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        interrupt.set()
        if signal_number in stop_signals:
            for stop_signal in previous_handlers.keys() & stop_signals:
                signal.signal(stop_signal, previous_handlers[stop_signal])

    if threading.current_thread() is threading.main_thread():  # only it may set handlers
        for signal_number in stop_signals + hangup_signals:
            previous_handlers[signal_number] = signal.signal(signal_number, handle_signal)
    _active_interrupts.append(interrupt)
    try:
        yield interrupt
    finally:
        _active_interrupts.remove(interrupt)
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
