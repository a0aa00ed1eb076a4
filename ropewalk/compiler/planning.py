"""Where each tensor lies in the device's memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ropewalk.compiler.loops import family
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
    """`others` are tensors that the host uses, whether or not an operation does."""
    lives: dict[Tensor, range] = {}
    for timed in schedule:
        for tensor in (view.tensor for view in timed.operation.views.values()):
            earlier = lives.get(tensor, range(timed.start, 0))
            lives[tensor] = range(earlier.start, max(earlier.stop, timed.stop))
    addresses = _shared({x: life for x, life in lives.items() if x.role == "temporary"})
    end = max((aligned(at + x.bytes) for x, at in addresses.items()), default=0)
    tensors = [*lives, *others]
    image = _lay(addresses, [x for x in tensors if x.role not in ("temporary", "constant")], end)
    return MemoryPlan(addresses, image, _lay(addresses, [x for x in tensors if x.role == "constant"], image))


def _shared(lives: dict[Tensor, range]) -> dict[Tensor, int]:
    """A tensor shares the place of its like in earlier layers, so that a loop finds them all at one address.

    Each such group takes the first gap among those that are ever alive beside it.
    """
    firsts: dict[object, list[Tensor]] = defaultdict(list)
    group: dict[Tensor, Tensor] = {}
    neighbours: dict[Tensor, set[Tensor]] = defaultdict(set)
    alive: list[Tensor] = []
    for tensor, life in lives.items():
        alive, like = [x for x in alive if lives[x].stop > life.start], firsts[family(tensor.name), tensor.bytes]
        taken = {group[x] for x in alive}
        group[tensor] = own = next((x for x in like if x not in taken), tensor)
        like += [tensor] * (own is tensor)
        for other in taken:
            neighbours[own].add(other)
            neighbours[other].add(own)
        alive.append(tensor)

    addresses: dict[Tensor, int] = {}
    for first in dict.fromkeys(group.values()):
        address = 0
        for other in sorted(neighbours[first] & addresses.keys(), key=addresses.__getitem__):
            if address + first.bytes > addresses[other]:
                address = max(address, aligned(addresses[other] + other.bytes))
        addresses[first] = address
    return {tensor: addresses[first] for tensor, first in group.items()}


def _lay(addresses: dict[Tensor, int], tensors: Iterable[Tensor], address: int) -> int:
    """The same tensor of each layer comes at an even distance, so that a loop can step through them."""
    groups: dict[object, list[Tensor]] = defaultdict(list)
    for tensor in dict.fromkeys(tensors):
        groups[family(tensor.name), tensor.shape].append(tensor)
    for group in groups.values():
        pitch = aligned(max(x.bytes for x in group))
        addresses |= {tensor: address + n * pitch for n, tensor in enumerate(group)}
        address += len(group) * pitch
    return address
