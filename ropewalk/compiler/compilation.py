"""From a model's files to a compiled folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ropewalk.base.errors import InputError, located
from ropewalk.base.progress import progress_bar
from ropewalk.compiler import folder as stored
from ropewalk.compiler.folder import CompiledModel, Fill, Language, Made, Manifest, Region
from ropewalk.compiler.lowering import Lowered, lower
from ropewalk.config.writer import config_text
from ropewalk.design import load_design
from ropewalk.design.base import Design
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.dtypes import Array, ElementType, element_type
from ropewalk.graph.sizes import most
from ropewalk.graph.tensors import Tensor
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.importers.language.decoder import build_graph
from ropewalk.importers.language.sources import read_language_model
from ropewalk.models.quantization import quantize
from ropewalk.models.rounding import round_to

# Values that are quantised together, so that their temporaries stay in the processor's cache.
_SLICE = 1 << 16


def compile_model(
    model: str | Path,
    folder: str | Path,
    *,
    design: Design | str | Path = "chat",
    weights: str = "q8_0",
    context: int | None = None,
    layers: int | None = None,
    progress: bool = False,
) -> CompiledModel:
    """`model` is a Hugging Face folder or name, or a GGUF file. `design` may be a config's path or shipped name.

    `weights` is the type of the matrices that do not come in blocks. `context` is the most tokens in a text: by
    default the model's, up to 2,048. `layers` keeps only the first so many.
    """
    system, element, folder = _system(design), _weight_type(weights), Path(folder)
    stored.check_destination(folder)
    with located(model):
        source = read_language_model(model)
        built = build_graph(source, element, context=context, layers=layers)
        lowered = lower(built.graph, system, [built.regions["embeddings"]])
        plan, text = lowered.plan, source.text
        manifest = Manifest(
            model=Path(model).name,
            build=system.build,
            memory_bytes=lowered.end + WORD_BYTES * len(lowered.program.words),
            weight_bytes=lowered.end - plan.image,
            weights_address=plan.image,
            arguments=built.graph.arguments,
            regions={
                name: Region(address=plan.addresses[x], type=str(x.type), shape=[*map(most, x.shape)])
                for name, x in built.regions.items()
            },
            fills=[
                Fill(address=at, size=x.bytes, pattern=x.fill.hex()) for x, at in plan.addresses.items() if any(x.fill)
            ],
            made=[Made(unit=unit, text=text, address=at) for (unit, text), at in lowered.made.items()],
            language=Language(
                context=built.context,
                batch=built.batch,
                end_ids=source.end_ids,
                chat_template=text.chat_template if text else None,
                special_tokens=dict(text.special_tokens) if text else {},
            ),
        )
        files = {
            stored.CONFIG: config_text(system.resolved_config()).encode(),
            stored.SOURCE: lowered.source.encode(),
            stored.PROGRAM: lowered.program.hex().encode(),
            stored.STEPS: stored.steps_text(lowered.steps),
            **({stored.TOKENIZER: text.tokenizer_json.encode()} if text else {}),
        }
        stored.write_folder(
            folder, manifest, {**files, stored.WEIGHTS: partial(_write_image, lowered, system, progress)}
        )
    return CompiledModel(folder)


def _system(design: Design | str | Path) -> ProgrammedSystem:
    system = design if isinstance(design, Design) else load_design(design)
    if not isinstance(system, ProgrammedSystem):
        raise InputError(f"{system.name}: a model needs units under a sequencer, such as those of the config chat")
    return system


def _weight_type(name: str) -> ElementType:
    try:
        element = element_type(name)
    except ValueError as error:
        raise InputError(f"--weights: {error}") from None
    if not element.is_float:
        raise InputError(f"--weights: {element} has no scale; give a block type such as q8_0, or a float")
    return element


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
