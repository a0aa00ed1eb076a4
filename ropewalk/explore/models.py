"""The graphs of the models to explore for, and the passes that each runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.base.wording import counted
from ropewalk.config.loader import module_name
from ropewalk.dtypes import ElementType, whole
from ropewalk.dtypes.elements import Q8_0
from ropewalk.importers.configs import read_source
from ropewalk.importers.huggingface.layers import Sketch
from ropewalk.importers.language.sources import is_onnx, weight_type
from ropewalk.importers.workload import Passes


class Model(NamedTuple):
    """`element` is the type of its float matrices. A language model's equal operations are listed once."""

    name: str
    source: str | Path
    graphs: Sequence[Passes]
    element: ElementType
    notes: Sequence[str] = ()


def is_model(source: str | Path) -> bool:
    return Path(source).suffix.lower() in (".json", ".onnx", ".gguf") or (Path(source) / "config.json").is_file()


def read_models(
    sources: Sequence[str | Path],
    tokens: int | None,
    context: int | None,
    weights: str | None,
    shapes: Mapping[str, Sequence[int]],
) -> list[Model]:
    """Models with weights have them as `compile` would, and a bare config.json beside one follows."""
    networks, bare = [x for x in sources if is_onnx(x)], [x for x in sources if _is_bare(x)]
    for option, value in (("--tokens", tokens), ("--context", context)):
        if value is not None and len(networks) == len(sources):
            raise InputError(f"{option} is for a model of language, and this file gives its own sizes; leave it out")
        if value is not None and not 1 <= whole(option, value) <= limits.BOUND:
            raise InputError(f"{option}: expected a number from 1 to {limits.BOUND:,}, not {value}")
    if tokens and context and tokens > context:
        raise InputError(f"--context is {context:,}, and counts the {tokens:,} --tokens too; give at least that")
    if (shapes and not networks) or (weights and not sources):
        raise InputError("--shape is for an ONNX file, and --weights for a model; leave out the one that has none")
    element = weight_type(weights) if weights else Q8_0 if len(bare) < len(sources) else None
    models, used = list[Model](), set[str]()
    for source in sources:
        with located(source):
            if source in bare:
                model = _sketched(
                    Path(source) / "config.json" if Path(source).is_dir() else Path(source), tokens, context, element
                )
            elif source in networks:
                model = _network(Path(source), shapes, element or Q8_0, used if networks[1:] else None)
            else:
                model = _language_model(Path(source), tokens or 1, context or tokens, element or Q8_0)
        taken = any(x.name == model.name for x in models)
        models.append(model._replace(name=f"{model.name}_{len(models) + 1}") if taken else model)
        element = model.element
    for name in (x for x in shapes if networks[1:] and x not in used):
        raise InputError(f'--shape: no network has an input or a size named "{name}"')
    return models


def _is_bare(source: str | Path) -> bool:
    path = Path(source)
    return not any(path.glob("*.safetensors")) if path.is_dir() else path.suffix.lower() == ".json"


def _sketched(path: Path, tokens: int | None, context: int | None, weights: ElementType | None) -> Model:
    if not (tokens or context):
        raise InputError("a model's sizes depend on how many tokens it reads; add --tokens, such as 512")
    try:
        sketch = Sketch(read_source(path), tokens or 1, context or tokens or 1, weights)
    except RecursionError:
        raise InputError("its brackets nest too deeply; give a Hugging Face model's config.json") from None
    # Every model's file is called config.json.
    name = sketch.model.model_type if path.stem.lower() == "config" else module_name(path.stem)
    return Model(name, path, sketch.blocks, sketch.element, sketch.notes)


def _network(path: Path, shapes: Mapping[str, Sequence[int]], weights: ElementType, used: set[str] | None) -> Model:
    """Among several, each takes the `shapes` that name its own inputs and sizes, and adds those to `used`."""
    from ropewalk.importers.onnx.files import load_model
    from ropewalk.importers.onnx.network import build_network

    model = load_model(path)
    own = {name for x in model.graph.input for name in (x.name, *(n.dim_param for n in x.type.tensor_type.shape.dim))}
    if used is not None:
        used |= own
        shapes = {name: x for name, x in shapes.items() if name in own}
    graph = build_network(model, shapes, weights, integers=True).graph
    return Model(module_name(path.stem), path, [Passes(graph)], weights)


def _language_model(path: Path, tokens: int, context: int | None, weights: ElementType) -> Model:
    """In batches, as `generate` feeds a prompt. All but the last count at their mean length."""
    from ropewalk.importers.language.decoder import build_graph
    from ropewalk.importers.language.sources import read_language_model

    built = build_graph(read_language_model(path), weights, context=context)
    earlier, batch, cached = (tokens - 1) // built.batch, built.batch, built.context - tokens
    runs = [({"tokens": batch, "length": cached + batch * (earlier + 1) // 2, "outputs": 0}, earlier)] * bool(earlier)
    runs += [({"tokens": tokens - earlier * batch, "length": built.context, "outputs": 1}, 1)]
    note = f"{counted(tokens, 'token')} after {cached:,} cached ones; the output head runs on the last"
    name = module_name(path.resolve().name if path.is_dir() else path.stem)
    return Model(name, path, [Passes(built.graph, runs)], weights, [note])
