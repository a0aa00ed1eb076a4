"""Tensors to beats and back. This only permutes, repeats and pads."""

import numpy as np

from ropewalk.design.base import Design, Job, Port
from ropewalk.dtypes import Array
from ropewalk.hardware.command import COMMAND_PORT, FIELD_BITS, command_word
from ropewalk.spacetime.streams import OUTSIDE, PADDING


def input_beats(design: Design, job: Job, rng: np.random.Generator) -> dict[str, Array]:
    """For each input port's prefix, [beats, bytes] with the low byte first."""
    word = command_word(job.command.values()).to_bytes(len(job.command) * FIELD_BITS // 8, "little")
    beats = {COMMAND_PORT: np.frombuffer(word, np.uint8)[None]}
    for port in design.input_ports:
        order = job.order(port)
        bits = port.type.to_bits(job.source(port)).reshape(-1)[np.maximum(order, 0)]
        bits[order == OUTSIDE] = 0
        # Padding must never reach a result, so make it count if it does: all ones is NaN or -1.
        padding = order == PADDING
        junk = rng.integers(0, 2 << port.type.bits, np.count_nonzero(padding))
        bits[padding] = np.minimum(junk, (1 << port.type.bits) - 1)
        beats[port.prefix] = _pack(bits, port)
    return beats


def output_tensor(job: Job, port: Port, beats: Array) -> Array:
    order, result = job.order(port), job.blank_output(port)
    result.reshape(-1)[order[order >= 0]] = port.type.from_bits(_unpack(beats, port)[order >= 0])
    return result


def _pack(bits: Array, port: Port) -> Array:
    if port.type.bits >= 8:
        return bits.astype(f"<u{port.type.bits // 8}", order="C").view(np.uint8)
    nibbles = np.pad(bits, ((0, 0), (0, port.elements % 2))).astype(np.uint8)
    return nibbles[:, 0::2] | (nibbles[:, 1::2] << 4)


def _unpack(beats: Array, port: Port) -> Array:
    if port.type.bits >= 8:
        return beats.view(f"<u{port.type.bits // 8}")
    return np.stack([beats & 15, beats >> 4], axis=-1).reshape(len(beats), -1)[:, : port.elements]
