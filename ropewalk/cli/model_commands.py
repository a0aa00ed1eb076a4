"""Commands that compile a whole model and run it."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ropewalk
from ropewalk.base.errors import InputError, located
from ropewalk.base.files import check_writable, same_file, write_files
from ropewalk.cli.options import AsJson, Bandwidth, Bursts, Clock, Latency, Shapes, finish, input_shapes, memory_timing

if TYPE_CHECKING:
    from ropewalk.compiler.profiling import Profile

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder from ropewalk compile.")]
Where = Annotated[
    str, typer.Option(metavar="WHERE", help="rtl; model, which is quicker; or a board, litex://HOST:PORT.")
]
_BOARD_MHZ = 75.0


def compile_(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A Hugging Face folder or name, a .gguf or an .onnx.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    config: Annotated[
        str | None, typer.Option("--for", metavar="CONFIG", help="Default: vision if it has convolutions, else chat.")
    ] = None,
    weights: Annotated[str, typer.Option(metavar="TYPE", help="For matrices that do not come in blocks.")] = "q8_0",
    context: Annotated[int | None, typer.Option(help="The most tokens. Default: the model's, up to 2,048.")] = None,
    layers: Annotated[int | None, typer.Option(help="Keep only the first so many.")] = None,
    shapes: Shapes = None,
    as_json: AsJson = False,
) -> None:
    """Compile a language model or an ONNX network into a program and a memory image."""
    options: dict[str, Any] = {"design": config, "weights": weights, "context": context, "layers": layers}
    compiled = ropewalk.compile_model(model, output, **options, shapes=input_shapes(shapes), progress=True)
    manifest, words = compiled.manifest, len(compiled.words)
    context = manifest.language.context if manifest.language else None
    result = manifest.model_dump(include={"weight_bytes", "memory_bytes"}) | {"context": context}
    text = (
        f"wrote {output} for {compiled.design.name}: {manifest.weight_bytes:,} bytes of weights, "
        f"{manifest.memory_bytes:,} bytes of memory{f' for {context:,} tokens' if context else ''}, "
        f"and {words:,} words of program"
    )
    finish(result | {"folder": str(output), "program_words": words}, text, as_json=as_json)


def infer(
    folder: Folder,
    input_file: Annotated[Path, typer.Option("--input", help=".npz or .safetensors: the inputs, or input_ids.")],
    output: Annotated[Path, typer.Option(help="The same kinds of file, for the outputs or the logits.")],
    on: Where = "rtl",
    memory_latency: Latency = None,
    memory_bandwidth: Bandwidth = None,
    memory_bursts: Bursts = None,
    as_json: AsJson = False,
) -> None:
    """Run one pass of a compiled model on a file's tensors, and save its outputs."""
    from ropewalk.dtypes.tensor_files import check_destination

    check_destination(output)
    if same_file(output, input_file):
        raise InputError(f"{output}: is the input; give --output another name")
    timing = memory_timing(memory_latency, memory_bandwidth, memory_bursts)
    with ropewalk.Runtime(folder, on=on, timing=timing, progress=True) as runtime:
        manifest = runtime.model.manifest
        inputs = ropewalk.load_tensors(input_file, ["input_ids"] if manifest.language else list(manifest.inputs))
        with located(input_file):
            runtime.check(inputs)
        outputs = runtime.run(inputs)
    ropewalk.save_tensors({output: outputs})
    made = ", ".join(f"{_printable(name, 'utf-8')} {list(x.shape)}" for name, x in outputs.items())
    spent = f" in {runtime.cycles:,} cycles" if runtime.cycles else ""
    finish({"cycles": runtime.cycles}, f"wrote {output}: {made}{spent}", as_json=as_json)


def generate(
    folder: Folder,
    tokens: Annotated[int, typer.Option(help="The most to generate.")] = 20,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="The text to go on from.")] = None,
    ids: Annotated[str | None, typer.Option(metavar="1,2,3", help="The same as tokens.")] = None,
    chat: Annotated[bool, typer.Option("--chat", help="Put the prompt in the model's chat template.")] = False,
    temperature: Annotated[float | None, typer.Option(help="Sample. Default: take the likeliest token.")] = None,
    top_p: Annotated[float, typer.Option(help="Sample from the likeliest tokens that add up to this share.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sampling.")] = 0,
    on: Where = "rtl",
    mhz: Clock = _BOARD_MHZ,
    memory_latency: Latency = None,
    memory_bandwidth: Bandwidth = None,
    memory_bursts: Bursts = None,
    as_json: AsJson = False,
) -> None:
    """Generate text with a compiled model, and print it as it comes."""
    if (prompt is None) == (ids is None):
        raise InputError("give either --prompt or --ids")
    timing = memory_timing(memory_latency, memory_bandwidth, memory_bursts)
    screen, made = sys.stderr if as_json else sys.stdout, []
    start = _numbers(ids or "") if prompt is None else prompt
    with ropewalk.Runtime(folder, on=on, timing=timing, progress=True) as runtime:
        for token in runtime.generate(start, tokens, chat=chat, temperature=temperature, top_p=top_p, seed=seed):
            made.append(token)
            shown = _printable(token.text, screen.encoding) if runtime.model.text else f"{token.id} "
            print(shown, end="", file=screen, flush=True)
    print(file=screen)
    cycles = [x.cycles for x in made]
    # The first token's cycles are mostly the prompt's.
    rate = 1e6 * mhz * len(later) / sum(later) if all(later := cycles[1:] or cycles) else None
    if rate:
        counts = ", ".join(f"{x:,}" for x in cycles)
        print(f"cycles for each token, the first with the prompt: {counts}", file=sys.stderr)
        print(f"{rate:,.2f} tokens a second at {mhz:g} MHz", file=sys.stderr)
    if as_json:
        result = {"ids": [x.id for x in made], "text": "".join(x.text for x in made), "cycles": cycles}
        finish(result | {"tokens_per_second": rate}, "", as_json=True)


def _numbers(ids: str) -> list[int]:
    try:
        return [int(x) for x in ids.strip("[] ").replace(",", " ").split()]
    except ValueError:
        raise InputError("--ids: expected whole numbers, as in 1,2,3") from None


def _printable(text: str, encoding: str) -> str:
    """A model's text must not steer the terminal."""
    plain = "".join(x for x in text if x in "\n\t" or not (x < " " or "\x7f" <= x < "\xa0"))
    return plain.encode(encoding, "replace").decode(encoding)


def profile(
    folder: Folder,
    position: Annotated[int, typer.Option(help="Tokens in the cache before the pass.")] = 0,
    tokens: Annotated[int, typer.Option(help="Tokens in the pass.")] = 1,
    trace: Annotated[Path | None, typer.Option(help="Write a timeline of the units, as JSON for Perfetto.")] = None,
    mhz: Clock = _BOARD_MHZ,
    memory_latency: Latency = None,
    memory_bandwidth: Bandwidth = None,
    memory_bursts: Bursts = None,
    as_json: AsJson = False,
) -> None:
    """Run one pass of a compiled model on the RTL, and show where its cycles go."""
    if trace:
        check_writable(trace)
    timing = memory_timing(memory_latency, memory_bandwidth, memory_bursts)
    found = ropewalk.profile_model(folder, position=position, tokens=tokens, timing=timing, progress=True)
    if trace:
        write_files({trace: found.trace(mhz)})
    totals = ("cycles", "predicted_cycles", "macs", "utilization", "bytes_read", "bytes_written")
    result = {key: getattr(found, key) for key in totals} | {"operations": [x.report for x in found.operations]}
    finish(result, _table(found, mhz) + f"\nwrote {trace}" * bool(trace), as_json=as_json)


def _table(found: "Profile", mhz: float) -> str:
    """The layers share their rows."""
    from ropewalk.compiler.loops import pattern
    from ropewalk.compiler.profiling import OperationProfile

    groups: dict[tuple[str, str], list[OperationProfile]] = defaultdict(list)
    for operation in found.operations:
        groups[pattern(operation.name), operation.unit].append(operation)
    row = "{name:{width}}  {unit:10}{cycles:>13}{utilization:>13}{bytes_read:>13}{bytes_written:>15}  {bottleneck}"
    titles = {"name": "operation", "unit": "unit", "cycles": "cycles", "utilization": "utilisation"}
    rows = [titles | {"bytes_read": "bytes read", "bytes_written": "bytes written", "bottleneck": "bottleneck"}]
    for (name, _), group in groups.items():
        report = OperationProfile(name, group[0].unit, group[0].lanes, [job for x in group for job in x.jobs]).report
        rows.append({key: format(x, {int: ",", float: ".1%"}.get(type(x), "")) for key, x in report.items()})
    return "\n".join(row.format(**x, width=max(len(x["name"]) for x in rows)) for x in rows) + (
        f"\n\n{found.cycles:,} cycles, or {found.cycles / mhz / 1000:,.3f} ms at {mhz:g} MHz; "
        f"the cycle models predict {found.predicted_cycles:,}\n"
        f"{found.utilization:.1%} of {found.macs} multipliers busy; "
        f"{found.bytes_read:,} bytes read and {found.bytes_written:,} written"
    )
