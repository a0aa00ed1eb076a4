"""The host's part in running a compiled model: it moves data, and chooses tokens when asked to sample."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ropewalk.base.errors import InputError, LimitError
from ropewalk.base.wording import counted
from ropewalk.compiler import ports
from ropewalk.compiler.folder import CompiledModel
from ropewalk.compiler.machines import Arguments, Machine, connect
from ropewalk.dtypes import Array, Tensors, element_type, whole
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.sim.transport import Completion


@dataclass(frozen=True)
class Token:
    """`text` is what it adds to the text so far, and may be empty. The first token's `cycles` include the prompt's."""

    id: int
    text: str
    cycles: int | None


class Runtime:
    """Runs a compiled model, which is given as a `CompiledModel` or as its folder.

    `on` is `"rtl"` for the simulated Verilog, `"model"` for the golden models, or a board's `"litex://HOST:PORT"`.
    `timing` describes the simulated memory, and `progress` draws bars on a terminal.

    The attribute `cycles` has those of the latest call or token, and is None on the golden models.
    """

    def __init__(
        self,
        model: CompiledModel | str | Path,
        *,
        on: str = "rtl",
        timing: MemoryTiming | None = None,
        progress: bool = False,
    ) -> None:
        self.model = model if isinstance(model, CompiledModel) else CompiledModel(model)
        self.on, self.timing, self.progress = on, timing, progress
        self.cycles: int | None = None
        self._regions = self.model.manifest.regions
        self._machine: Machine | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the simulation or the connection to a board, as the end of a `with` block does."""
        if self._machine:
            self._machine.close()
        self._machine = None

    @property
    def machine(self) -> Machine:
        """Made at its first use, so that bad input is refused before any hardware is built."""
        self._machine = self._machine or connect(self.model, self.on, self.timing, progress=self.progress)
        return self._machine

    def run(self, inputs: Mapping[str, Array]) -> Tensors:
        """Runs the model once, and returns its outputs. Inputs and outputs have the model's own names.

        A language model takes `input_ids` and gives `logits`.
        """
        self.check(inputs)
        if self.model.manifest.language:
            return {"logits": self.infer(inputs["input_ids"].ravel()).reshape(*inputs["input_ids"].shape, -1)}
        self.start(inputs)
        return ports.read_outputs(self.model, self.machine)

    def check(self, inputs: Mapping[str, Array]) -> None:
        """Raises `InputError` if `run` would refuse these inputs. It builds no hardware."""
        if not self.model.manifest.language:
            ports.writes(self.model, inputs)
        elif (ids := inputs.get("input_ids")) is None or ids.shape[:-1] not in ((), (1,)) or not ids.ndim:
            raise InputError("expected a tensor named input_ids, of shape [tokens] or [1, tokens]")
        else:
            self.checked(ids.ravel())

    def start(self, inputs: Mapping[str, Array]) -> Completion | None:
        """A pass of an ONNX network, whose outputs stay on the device."""
        for address, data in ports.writes(self.model, inputs).items():
            self.machine.write(address, data)
        end = self.machine.run({}, progress=self.progress)
        self.cycles = end.cycles if end else None
        return end

    def infer(self, input_ids: Iterable[int]) -> Array:
        """Returns a language model's logits after each of the tokens, as float32 of shape `[tokens, vocabulary]`."""
        passes = self.feed(self.checked(input_ids), 0, all_logits=True, progress=self.progress)
        return np.concatenate([self._read("logits", arguments["outputs"]) for arguments, _ in passes])

    def generate(
        self,
        prompt: str | Iterable[int],
        tokens: int,
        *,
        chat: bool = False,
        temperature: float | None = None,
        top_p: float = 1.0,
        seed: int = 0,
    ) -> Iterator[Token]:
        """Continues a prompt, which is text or token ids, and yields each new token with its `id`, `text` and `cycles`.

        It stops after `tokens` of them, or after yielding the model's end token. With `chat`, the prompt is put into
        the model's chat template as a user's message.

        By default it takes the likeliest token. With a `temperature` above 0, it samples from the fewest likeliest
        tokens whose probabilities add up to `top_p`. A `top_p` below 1 makes the default temperature 1.
        """
        end_ids = self.model.language.end_ids
        temperature = float(top_p < 1) if temperature is None else temperature
        if not (0 <= temperature < math.inf and 0 < top_p <= 1):
            raise InputError("give a --temperature from 0 up, and a --top-p above 0 and at most 1")
        if isinstance(prompt, str):
            if not self.model.text:
                raise InputError("this model came without a tokenizer; give the prompt's tokens with --ids")
            prompt = self.model.text.encode(prompt, chat=chat)
        elif chat:
            raise InputError("--chat puts text into the model's template; give --prompt, not --ids")
        if (count := whole("tokens", tokens)) < 1:
            raise InputError(f"--tokens is {count}; give 1 or more")
        if (seed := whole("seed", seed)) < 0:
            raise InputError(f"--seed is {seed}; give 0 or more")
        return self._tokens(
            self.checked(prompt, count - 1), count, end_ids, temperature, top_p, np.random.default_rng(seed)
        )

    def _tokens(
        self, ids: list[int], count: int, end_ids: list[int], temperature: float, top_p: float, rng: np.random.Generator
    ) -> Iterator[Token]:
        text, cached, shown, last = self.model.text, 0, len(ids), len(ids) + count
        while True:
            # A bar would draw over the text.
            for _ in self.feed(ids[cached:], cached, progress=self.progress and not cached):
                pass
            chosen = (
                sample(self._read("logits", 1)[0], temperature, top_p, rng)
                if temperature
                else self._read("choice", 1)[0, 0]
            )
            cached, ids = len(ids), [*ids, int(chosen)]
            ends = len(ids) == last or ids[-1] in end_ids
            piece = text.added(ids[:shown], ids[shown:]) if text else ""
            # A character may take several tokens.
            piece, shown = ("", shown) if piece.endswith("\ufffd") and not ends else (piece, len(ids))
            yield Token(ids[-1], piece, self.cycles)
            if ends:
                return

    def checked(self, tokens: Iterable[int], more: int = 0) -> list[int]:
        """`more` is the number that must fit in the context after them."""
        ids, context = [whole("a token", x) for x in tokens], self.model.language.context
        vocabulary = self._regions["embeddings"].shape[0]
        if not ids:
            raise InputError("the prompt has no token; give at least one")
        for token in (x for x in ids if not 0 <= x < vocabulary):
            raise InputError(f"token {token} is not in the vocabulary; give numbers from 0 to {vocabulary - 1}")
        if len(ids) + more > context:
            asked = f"the prompt has {counted(len(ids), 'token')}"
            asked += f" and {more + 1:,} are to follow" * (len(ids) <= context)
            raise LimitError(
                f"{asked}, past the context of {context:,}; give fewer, or compile with a longer --context"
            )
        return ids

    def feed(
        self, ids: Sequence[int], position: int, *, all_logits: bool = False, progress: bool = False
    ) -> Iterator[tuple[Arguments, Completion | None]]:
        """Runs a pass on each batch of tokens, which follow `position` cached ones."""
        rows, most, self.cycles = self.model.rows("embeddings"), self.model.language.batch, None
        for start in range(0, len(ids), most):
            batch = list(ids[start : start + most])
            outputs = len(batch) if all_logits else int(start + len(batch) == len(ids))
            arguments = {"tokens": len(batch), "length": position + start + len(batch), "outputs": outputs}
            self.machine.write(self._regions["rows"].address, rows[batch].ravel())
            if end := self.machine.run(arguments, progress=progress):
                self.cycles = (self.cycles or 0) + end.cycles
            yield arguments, end

    def _read(self, name: str, rows: int) -> Array:
        region = self._regions[name]
        storage = element_type(region.type).storage
        data = self.machine.read(region.address, rows * region.shape[1] * storage.itemsize)
        return data.view(storage).reshape(rows, -1).astype(np.float32)


def sample(logits: Array, temperature: float, top_p: float, rng: np.random.Generator) -> int:
    """From the fewest of the likeliest tokens whose probabilities reach `top_p`."""
    likeliest = np.argsort(-logits, kind="stable")
    with np.errstate(all="ignore"):
        totals = np.exp((logits[likeliest].astype(np.float64) - logits.max()) / temperature).cumsum()
    kept = np.searchsorted(totals, top_p * totals[-1])
    return int(likeliest[min(np.searchsorted(totals, rng.random() * totals[kept]), kept)])
