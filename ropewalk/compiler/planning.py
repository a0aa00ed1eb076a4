"""Where each tensor lies in the device's memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ropewalk.compiler.loops import pattern
from ropewalk.compiler.ordering import Timed
from ropewalk.graph.tensors import Tensor
from ropewalk.system.tensors import ALIGNMENT


@dataclass(frozen=True)
class MemoryPlan:
    """Temporaries come first, then inputs, outputs and states. Constants lie from `image` up to `end`."""

    addresses: dict[Tensor, int]
    image: int
    end: int

    def span(self, tensor: Tensor) -> range:
        return range(self.addresses[tensor], self.addresses[tensor] + tensor.bytes)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def plan_memory(schedule: Sequence[Timed], others: Iterable[Tensor] = ()) -> MemoryPlan:
    """`others` are constants that only the host reads."""
    lives: dict[Tensor, range] = {}
    for timed in schedule:
        for tensor in (view.tensor for view in timed.operation.views.values()):
            earlier = lives.get(tensor, range(timed.start, 0))
            lives[tensor] = range(earlier.start, max(earlier.stop, timed.stop))
    addresses = _shared({x: life for x, life in lives.items() if x.role == "temporary"})
    end = max((aligned(at + x.bytes) for x, at in addresses.items()), default=0)
    image = _lay(addresses, [x for x in lives if x.role not in ("temporary", "constant")], end)
    return MemoryPlan(addresses, image, _lay(addresses, [x for x in (*lives, *others) if x.role == "constant"], image))


def _shared(lives: dict[Tensor, range]) -> dict[Tensor, int]:
    """Each takes the first gap among those that are alive at its birth."""
    addresses: dict[Tensor, int] = {}
    alive: list[Tensor] = []
    for tensor, life in lives.items():
        alive, address = [x for x in alive if lives[x].stop > life.start], 0
        for other in sorted(alive, key=addresses.__getitem__):
            if address + tensor.bytes > addresses[other]:
                address = aligned(addresses[other] + other.bytes)
        addresses[tensor] = address
        alive.append(tensor)
    return addresses


def _lay(addresses: dict[Tensor, int], tensors: Iterable[Tensor], address: int) -> int:
    """The same tensor of each layer comes at an even distance, so that a loop can step through them."""
    groups: dict[str, list[Tensor]] = defaultdict(list)
    for tensor in dict.fromkeys(tensors):
        groups[pattern(tensor.name)].append(tensor)
    for group in groups.values():
        pitch = aligned(max(x.bytes for x in group))
        addresses |= {tensor: address + n * pitch for n, tensor in enumerate(group)}
        address += len(group) * pitch
    return address
