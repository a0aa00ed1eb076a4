"""From a model's files to a compiled folder."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ropewalk.base.errors import InputError, located
from ropewalk.base.progress import progress_bar
from ropewalk.compiler import folder as stored
from ropewalk.compiler.folder import CompiledModel, Fill, Language, Made, Manifest, Port, Region
from ropewalk.compiler.lowering import Lowered, lower
from ropewalk.config.writer import config_text
from ropewalk.design import load_design
from ropewalk.design.base import Design
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.dtypes import Array, ElementType
from ropewalk.graph.operations import ModelGraph
from ropewalk.graph.sizes import most
from ropewalk.graph.tensors import Tensor
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.importers.language.decoder import build_graph
from ropewalk.importers.language.sources import is_onnx, read_language_model, weight_type
from ropewalk.models.quantization import quantize
from ropewalk.models.rounding import round_to

# Values that are quantised together, so that their temporaries stay in the processor's cache.
_SLICE = 1 << 16


class _Source(NamedTuple):
    """A model's graph, the tensors that the host uses, and the manifest's keys and the files for its kind of model."""

    system: ProgrammedSystem
    graph: ModelGraph
    regions: dict[str, Tensor]
    keys: dict[str, Any]
    files: dict[str, bytes]


def compile_model(
    model: str | Path,
    folder: str | Path,
    *,
    design: Design | str | Path | None = None,
    weights: str = "q8_0",
    context: int | None = None,
    layers: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    progress: bool = False,
) -> CompiledModel:
    """Compiles a neural network for a system, writes its program and weights to `folder`, and returns that opened.

    - `model` is a Hugging Face folder or name, a GGUF file or an ONNX file.
    - `design` is the system, or its config's path or shipped name. The default is `vision` if the model has
      convolutions, and otherwise `chat`.
    - `weights` is the type in which to store the float matrices that do not already come in blocks.
    - `context` is the most tokens in a language model's text. The default is the model's own, up to 2,048.
    - `layers` keeps only a language model's first so many layers.
    - `shapes` fixes the sizes that an ONNX file's inputs leave open.
    """
    given, element, folder = _system(design) if design else None, weight_type(weights), Path(folder)
    stored.check_destination(folder)
    with located(model):
        if is_onnx(model):
            if (context, layers) != (None, None):
                raise InputError("--context and --layers are for language models; fix an input's sizes with --shape")
            source = _network(Path(model), given, element, shapes or {})
        elif shapes:
            raise InputError("--shape is for an ONNX file; give a language model's length with --context")
        else:
            source = _language_model(model, given or _system("chat"), element, context, layers)
        system, lowered = source.system, lower(source.graph, source.system, source.regions.values())
        plan = lowered.plan
        manifest = Manifest(
            model=Path(model).name,
            build=system.build,
            memory_bytes=lowered.end + WORD_BYTES * len(lowered.program.words),
            weight_bytes=lowered.end - plan.image,
            weights_address=plan.image,
            arguments=source.graph.arguments,
            regions={
                name: Region(address=plan.addresses[x], type=str(x.type), shape=[*map(most, x.shape)])
                for name, x in source.regions.items()
            },
            fills=[
                Fill(address=at, size=x.bytes, pattern=x.fill.hex()) for x, at in plan.addresses.items() if any(x.fill)
            ],
            made=[Made(unit=unit, text=text, address=at) for (unit, text), at in lowered.made.items()],
            **source.keys,
        )
        files = source.files | {
            stored.CONFIG: config_text(system.resolved_config()).encode(),
            stored.SOURCE: lowered.source.encode(),
            stored.PROGRAM: lowered.program.hex().encode(),
            stored.STEPS: stored.steps_text(lowered.steps),
        }
        stored.write_folder(
            folder, manifest, {**files, stored.WEIGHTS: partial(_write_image, lowered, system, progress)}
        )
    return CompiledModel(folder)


def _language_model(
    model: str | Path, system: ProgrammedSystem, weights: ElementType, context: int | None, layers: int | None
) -> _Source:
    source = read_language_model(model)
    built, text = build_graph(source, weights, context=context, layers=layers), source.text
    language = Language(
        context=built.context,
        batch=built.batch,
        end_ids=source.end_ids,
        chat_template=text.chat_template if text else None,
        special_tokens=dict(text.special_tokens) if text else {},
    )
    files = {stored.TOKENIZER: text.tokenizer_json.encode()} if text else {}
    return _Source(system, built.graph, built.regions, {"language": language}, files)


def _network(
    path: Path, system: ProgrammedSystem | None, weights: ElementType, shapes: Mapping[str, Sequence[int]]
) -> _Source:
    from ropewalk.importers.onnx.files import has_convolutions, load_model
    from ropewalk.importers.onnx.network import build_network

    model = load_model(path)
    system = system or _system("vision" if has_convolutions(model) else "chat")
    integers = any(not system.units[name].output.type.is_float for name in system.counted)
    network, regions = build_network(model, shapes, weights, integers=integers), dict[str, Tensor]()
    used = {view.tensor for x in network.graph.operations for view in x.views.values()}

    def region(name: str, tensor: Tensor) -> str:
        regions[name] = tensor
        return name

    keys = {
        side: {
            name: Port(
                dtype=x.dtype.name,
                shape=list(x.shape),
                order=x.order,
                region=region(f"{side}.{n}", x.tensor) if x.tensor in used else None,
                lookups=[
                    [region(f"{side}.{n}.table{m}", table), region(f"{side}.{n}.rows{m}", rows)]
                    for m, (table, rows) in enumerate(x.lookups)
                ],
            )
            for n, (name, x) in enumerate(ports.items())
        }
        for side, ports in (("inputs", network.inputs), ("outputs", network.outputs))
    }
    return _Source(system, network.graph, regions, keys, {})


def _system(design: Design | str | Path) -> ProgrammedSystem:
    system = design if isinstance(design, Design) else load_design(design)
    if not isinstance(system, ProgrammedSystem):
        raise InputError(f"{system.name}: a model needs units under a sequencer, such as those of the config chat")
    return system


def _write_image(lowered: Lowered, system: ProgrammedSystem, progress: bool, path: Path) -> None:
    plan = lowered.plan
    constants = {x: at for x, at in plan.addresses.items() if x.role == "constant"}
    with path.open("wb") as file, progress_bar("weights", progress * sum(x.bytes for x in constants)) as advance:
        file.truncate(lowered.end - plan.image)
        for tensor, address in constants.items():
            file.seek(address - plan.image)
            for part in _stored(tensor):
                advance(file.write(part.tobytes()))
        for (unit, text), address in lowered.made.items():
            file.seek(address - plan.image)
            file.write(system.units[unit].constant(text))


def _stored(tensor: Tensor) -> Iterator[Array]:
    """Some rows at a time."""
    assert tensor.load and tensor.type
    element, values = tensor.type, np.atleast_2d(tensor.load())
    for rows in np.array_split(values, min(-(-values.size // _SLICE), len(values))):
        if not np.isfinite(rows).all():
            raise InputError(f"the tensor {tensor.name} has values that are not finite; give a sound model")
        if rows.dtype == element.storage:
            yield rows
        else:
            yield quantize(element, rows.astype(np.float32)) if element.is_packed else round_to(rows, element)
