"""Chooses a site for each DSP block and block RAM, before nextpnr places the logic around them.

Those sites lie in a few rows. nextpnr gives each block in turn the nearest one that is free, so in a full part the
last blocks land across the chip from their logic, and the wires along those rows cannot be routed.
"""

import re
from collections.abc import Callable, Mapping
from itertools import chain

import numpy as np
from scipy import fft, optimize, sparse

from ropewalk.dtypes import Array
from ropewalk.flow.fpga.blocks import Module
from ropewalk.hardware.resources import Resources

# What each kind of ECP5 logic takes of the part, in LUTs. A register has a LUT beside it, but needs wires of its own.
_AREAS = {"LUT4": 1, "CCU2C": 2.3, "TRELLIS_DPR16X4": 6, "TRELLIS_FF": 0.5, "PFUMX": 0, "L6MUX21": 0}
# A net with more pins is a clock or a reset, which goes everywhere.
_MOST_PINS = 600
# These gave the shortest wires in the SoC of `chat`. A pair is a value in the first step and in the last.
_STEPS, _MOMENTUM, _RATE, _BIN = 1500, 0.985, 0.7, 2
_PRESSURE, _SLACK, _SPRING = (1e-4, 0.5), (4, 0.7), (0.012, 60)
# How much harder than a wire a pin of the chip holds the cells that lie beside it.
_PINNED = 30


def fix_blocks(module: Module, capacity: Resources, place: Callable[[Module], Module], *, seed: int) -> None:
    """Gives each block of a top module its `BEL`. `place` runs nextpnr's placer, with the constraints on the pins.

    nextpnr cannot list a part's sites, so it is given the same ports, and as many blocks as there is room for.
    """
    counts = {"MULT18X18D": capacity.dsps, "DP16KD": capacity.brams}
    ports = {name: x for name, x in module["ports"].items() if all(isinstance(bit, int) for bit in x["bits"])}
    placed = place(
        {
            "attributes": {"top": "1"},
            "ports": {name: x | {"direction": "input"} for name, x in ports.items()},
            "cells": {f"{kind}{n}": {"type": kind, "connections": {}} for kind in counts for n in range(counts[kind])},
            "netnames": {name: {"bits": x["bits"]} for name, x in ports.items()},
        }
    )
    bels = {name: cell["attributes"]["NEXTPNR_BEL"] for name, cell in placed["cells"].items()}
    position = {name: np.array(re.findall(r"\d+", bel)[:2], int) for name, bel in bels.items()}
    sites = {kind: np.array([position[f"{kind}{n}"] for n in range(count)]) for kind, count in counts.items()}
    pins = {
        bit: position[name + f"[{n}]" * (len(x["bits"]) > 1) + "$tr_io"]
        for name, x in ports.items()
        for n, bit in enumerate(x["bits"])
    }
    for name, site in choose_sites(module, sites, pins, seed=seed).items():
        cell = module["cells"][name]
        cell.setdefault("attributes", {})["BEL"] = bels[f"{cell['type']}{site}"]


def choose_sites(module: Module, sites: Mapping[str, Array], pins: Mapping[int, Array], *, seed: int) -> dict[str, int]:
    """For each cell whose type has `sites`, a number among those. `pins` has the position of each port's net.

    Cells start in one heap. Wires pull them together, while a growing pressure spreads them evenly over the part, and
    a growing spring draws each block to its site in the matching that moves the blocks least.
    """
    names, kinds = list(module["cells"]), np.array([cell["type"] for cell in module["cells"].values()])
    area = np.array([_AREAS.get(kind, 0) for kind in kinds], np.float32)
    blocks = {kind: np.flatnonzero(kinds == kind) for kind in sites}
    wires = _Wires(module, pins, at_edge=~np.isin(kinds, [*_AREAS, *sites]))
    # The sites leave about the same margin on each side.
    all_sites = np.concatenate([*sites.values()])
    size = all_sites.min(axis=0) + all_sites.max(axis=0) + 3
    place = (size / 2 + np.random.default_rng(seed).normal(size=(len(names), 2))).astype(np.float32)
    speed, chosen = np.zeros_like(place), {}
    first, last = zip(_PRESSURE, _SLACK, _SPRING, strict=True)
    schedule = np.geomspace(first, last, _STEPS).tolist()
    for step, (pressure, slack, spring) in enumerate(schedule):
        ahead = np.clip(place + _MOMENTUM * speed, 0, size - 1, dtype=np.float32)
        force = wires.pull(ahead, slack) + pressure * area[:, None] * _push(ahead, area, size)
        stiffness = wires.weights / slack + 4 * pressure * area + 1e-3
        for kind, cells in blocks.items():
            if step % 10 == 0:
                distances = np.square(ahead[cells, None] - sites[kind]).sum(axis=2)
                chosen[kind] = optimize.linear_sum_assignment(distances)[1]
            force[cells] += spring * (sites[kind][chosen[kind]] - ahead[cells])
            stiffness[cells] += spring
        speed = _MOMENTUM * speed + _RATE * force / stiffness[:, None]
        place = np.clip(place + speed, 0, size - 1, dtype=np.float32)
    return {names[cell]: int(site) for kind in blocks for cell, site in zip(blocks[kind], chosen[kind], strict=True)}


class _Wires:
    """Each pin is pulled to the middle of its net. A net's length grows as the root of its pins."""

    def __init__(self, module: Module, ports: Mapping[int, Array], *, at_edge: Array) -> None:
        wired = (chain(*cell["connections"].values()) for cell in module["cells"].values())
        cells, nets = np.array([(n, x) for n, bits in enumerate(wired) for x in set(bits) if isinstance(x, int)]).T
        pins, is_port = np.bincount(nets), np.isin(nets, list(ports))
        kept = (pins[nets] <= _MOST_PINS) & ((pins[nets] > 1) | is_port)
        self.cells, self.nets, self.is_port = cells[kept], nets[kept], is_port[kept]
        self.ports = np.array([ports[net] for net in self.nets[self.is_port]]).reshape(-1, 2)
        is_inside = np.bincount(self.nets, ~at_edge[self.cells]) > 0
        weights = np.where(is_inside[self.nets] & ~self.is_port, np.sqrt(2 / pins[self.nets]), _PINNED)
        everyone, shape = np.arange(len(weights)), (len(at_edge), len(weights))
        self.mean = sparse.csr_array((1 / pins[self.nets], (self.nets, everyone)), dtype=np.float32)
        self.total = sparse.csr_array((weights, (self.cells, everyone)), shape, dtype=np.float32)
        self.weights = self.total.sum(axis=1)

    def pull(self, place: Array, slack: float) -> Array:
        """As of a spring up to a length of `slack`, and then no harder."""
        pins = place.take(self.cells, axis=0)
        offsets = (self.mean @ pins).take(self.nets, axis=0) - pins
        offsets[self.is_port] = self.ports - pins[self.is_port]
        return self.total @ (offsets / np.sqrt(offsets * offsets + slack * slack))


def _push(place: Array, area: Array, size: Array) -> Array:
    """The electric field at each cell, were its area a charge."""
    shape = -(-size // _BIN)
    bins = np.ravel_multi_index((place / _BIN).astype(int).T, shape)
    density = np.bincount(bins, area, shape.prod()).reshape(shape) * shape.prod() / area.sum()
    across, down = (np.square(np.pi * np.arange(n) / n / _BIN) for n in shape)
    waves = fft.dctn(density) / np.maximum(across[:, None] + down, 1e-9)
    waves[0, 0] = 0
    field = -np.stack(np.gradient(fft.idctn(waves), _BIN), axis=-1).astype(np.float32)
    return field.reshape(-1, 2).take(bins, axis=0)
