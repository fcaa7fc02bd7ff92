"""Reading one instrument, once."""

from __future__ import annotations

from collections import defaultdict
from contextlib import closing

from aglnn_edge.config.modbus import Instrument
from aglnn_edge.modbus.master import Master, Unanswered
from aglnn_edge.modbus.port import Unreachable
from aglnn_edge.modbus.registers import Block, Value, blocks_apart, blocks_together, value_of

PASSES = 3  # a late answer spoils one

_EXCEPTIONS = {
    1: "it lacks this function; try the other table",
    2: "it has no such register; check the table, and count registers from 0",
    4: "it reports a failure of its own",
    6: "it is busy",
}


def read_instrument(instrument: Instrument, *, apart: bool = False) -> dict[str, Value]:
    """Each channel's value. `apart` is for an instrument that ignores a request for several channels."""
    blocks = blocks_apart(instrument.channels) if apart else blocks_together(instrument.channels)
    with closing(Master(instrument, [span for block in blocks for span in block.spans])) as master:
        for _ in range(PASSES):
            values = _read_blocks(master, blocks)
            if master.in_step():
                return {name: values[name] for name in instrument.channels}
    raise Unreachable(
        "more answers come than were asked for; check for a second master, or another with its address"
    )


def read_now(instrument: Instrument) -> dict[str, Value]:
    """For a command that reads once: with what the poller would try at its next reading."""
    try:
        return read_instrument(instrument)
    except Unanswered:
        if blocks_together(instrument.channels) == blocks_apart(instrument.channels):
            raise
        return read_instrument(instrument, apart=True)


def describe_problems(values: dict[str, Value]) -> str:
    return "; ".join(f"{name}: {value.problem}" for name, value in values.items() if value.problem)


def _read_blocks(master: Master, blocks: list[Block]) -> dict[str, Value]:
    return {name: value for block in blocks for name, value in _read_block(master, block).items()}


def _read_block(master: Master, block: Block) -> dict[str, Value]:
    words = defaultdict(list)
    for span in block.spans:
        answer = master.read(span)
        if answer.exception is not None:
            return _after_refusal(master, block, answer.exception)
        for register, word in zip(span, answer.registers):
            words[register].append(word)
    return {name: value_of(name, place, words) for name, place in block.channels.items()}


def _after_refusal(master: Master, block: Block, code: int) -> dict[str, Value]:
    """One register that is missing must not cost its neighbours their values."""
    parts = blocks_apart(block.channels)
    if parts != [block]:
        return _read_blocks(master, parts)
    return dict.fromkeys(
        block.channels,
        Value([], None, f"exception {code}: {_EXCEPTIONS.get(code, 'see its manual')}"),
    )
