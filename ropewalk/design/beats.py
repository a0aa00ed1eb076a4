"""Tensors to beats and back. This only permutes, repeats and pads."""

from math import prod

import numpy as np

from ropewalk.design.base import Design, Job, Port
from ropewalk.dtypes import Array, integer
from ropewalk.hardware.command import COMMAND_PORT, FIELD_BITS, command_word
from ropewalk.spacetime.streams import OUTSIDE, PADDING


def input_beats(design: Design, job: Job, rng: np.random.Generator) -> dict[str, Array]:
    """For each input port's prefix, [beats, bytes] with the low byte first."""
    word = command_word(job.command.values()).to_bytes(len(job.command) * FIELD_BITS // 8, "little")
    beats = {COMMAND_PORT: np.frombuffer(word, np.uint8)[None]}
    for port in design.input_ports:
        order, (codes, scales) = job.order(port), job.patterns(port)
        fields = [(_gather(codes, order, port.type.bits, job.outside(port), rng), port.type.bits)]
        if port.scales:
            firsts = order[:, :: port.elements // port.scales]
            fields.append((_gather(scales, firsts, port.type.scale_bits, 0, rng), port.type.scale_bits))
        beats[port.prefix] = _pack(fields)
    return beats


def output_tensor(job: Job, port: Port, beats: Array) -> Array:
    order, result = job.order(port), job.blank_output(port)
    result.reshape(-1)[order[order >= 0]] = port.type.from_bits(_unpack(beats, port)[order >= 0])
    return result


def _gather(patterns: Array, order: Array, width: int, outside: Array | int, rng: np.random.Generator) -> Array:
    bits = patterns.reshape(-1)[np.maximum(order, 0)]
    np.copyto(bits, outside, where=order == OUTSIDE)
    # Padding must never reach a result, so make it count if it does: all ones is NaN or -1.
    padding, ones = order == PADDING, (1 << width) - 1
    junk = rng.integers(0, ones, (2, np.count_nonzero(padding)), np.uint64, endpoint=True)
    bits[padding] = np.where(junk[0] & 1, ones, junk[1])
    return bits


def _pack(fields: list[tuple[Array, int]]) -> Array:
    """Each field is [beats, values], with the bits of one value."""
    stored = [(x.astype(integer(width).storage, order="C"), width) for x, width in fields]
    if all(width == 8 * x.itemsize for x, width in stored):
        return np.concatenate([x.view(np.uint8) for x, _ in stored], axis=1)
    bits = (np.unpackbits(x[..., None].view(np.uint8), axis=-1, count=width, bitorder="little") for x, width in stored)
    return np.packbits(
        np.concatenate([x.reshape(len(x), prod(x.shape[1:])) for x in bits], axis=1), axis=1, bitorder="little"
    )


def _unpack(beats: Array, port: Port) -> Array:
    size = port.type.storage.itemsize
    if port.type.bits < 8 * size:
        bits = np.unpackbits(beats, axis=1, count=port.elements * port.type.bits, bitorder="little")
        packed = np.packbits(bits.reshape(len(beats), port.elements, -1), axis=-1, bitorder="little")
        beats = np.pad(packed, ((0, 0), (0, 0), (0, size - packed.shape[-1]))).reshape(len(beats), -1)
    return beats.view(f"<u{size}")
