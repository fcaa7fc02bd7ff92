"""Reading one instrument, once."""

from __future__ import annotations

from collections import defaultdict
from contextlib import closing

from aglnn_edge.config.modbus import Instrument
from aglnn_edge.modbus.master import Master, Unanswered
from aglnn_edge.modbus.port import Unreachable
from aglnn_edge.modbus.registers import Block, Value, blocks_apart, blocks_together, value_of

PASSES = 3  # tries at a whole reading, since a late answer spoils one

_EXCEPTIONS = {
    1: "it lacks this function; try the other table",
    2: "it has no such register; check the table, and count registers from 0",
    4: "it reports a failure of its own",
    6: "it is busy",
}


def read_instrument(instrument: Instrument, *, apart: bool = False) -> dict[str, Value]:
    """Each channel's value. `apart` gives each its own request, as some instruments need."""
    blocks = blocks_apart(instrument.channels) if apart else blocks_together(instrument.channels)
    spans = [span for block in blocks for span in block.spans]
    with closing(Master(instrument, spans)) as master:
        for _ in range(PASSES):
            values = _read_blocks(master, blocks)
            if master.in_step():
                return {name: values[name] for name in instrument.channels}
    raise Unreachable(
        "more answers come than were asked for; "
        "check for a second master, or another with its address"
    )


def read_now(instrument: Instrument) -> dict[str, Value]:
    """Read it once. If it is silent, ask for each channel apart, as the poller would next time."""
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
    """Read the channels one by one, so that a missing register costs its neighbours nothing."""
    parts = blocks_apart(block.channels)
    if parts != [block]:
        return _read_blocks(master, parts)
    problem = f"exception {code}: {_EXCEPTIONS.get(code, 'see its manual')}"
    return dict.fromkeys(block.channels, Value([], None, problem))
