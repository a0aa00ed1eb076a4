"""Stated limits. Input past one of them is refused before any large allocation."""

from collections.abc import Iterable
from math import prod

from ropewalk.base.errors import LimitError

CONFIG_BYTES = 64 * 1024
# What a user may call a design, a loop or a tensor.
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
NAME_LENGTH = 48
LOOPS = range(2, 9)
FACTORS = range(2, 4)
OPERANDS = 128
TENSOR_RANK = 8
PES_PER_AXIS = 64
SIMD_LANES = 64
AUTO_MACS = 4096
# A body that is a list: its statements, the characters of one, its loops, a loop's bound, and all bounds' product.
STATEMENTS = 32
STATEMENT_LENGTH = 256
RECURRENCE_LOOPS = 3
RECURRENCE_STEPS = 4096
RECURRENCE_POINTS = 1 << 18
UNITS = 8
# A vector unit: its lanes; a body's tensors, operations and characters; a size on one axis.
VECTOR_LANES = (1, 2, 4, 8)
VECTOR_INPUTS = 4
VECTOR_OUTPUTS = 2
VECTOR_OPERATIONS = 64
VECTOR_BODY_LENGTH = 4096
VECTOR_SIZE = (1 << 23) - 1
ROPE_LANES = 32
ROPE_CORES = 4
# Words in each of a sequencer's memories.
SEQUENCER_WORDS = 1 << 16
HEAD_DIM = 1 << 16
# The longest chunk of a head that the RoPE operator holds, unless a config says otherwise.
ROPE_BUFFER_BYTES = 1024

# A file to import, before and after preprocessing; its system headers; the parts of one value in it.
IMPORT_BYTES = 512 * 1024
IMPORT_SECONDS = 10
IMPORT_MEMORY_BYTES = 1 << 30
IMPORT_HEADERS = 64
IMPORT_TERMS = 200
# A quantized model's config.json may list every layer by name.
MODEL_CONFIG_BYTES = 16 << 20
# Any other text file of a model to compile; the tokens that it may attend to.
TOKENIZER_BYTES = 128 << 20
CONTEXT = 1 << 16
# An ONNX file without its external data, which is all that protobuf can hold; its nodes; what is kept of a name.
ONNX_BYTES = 2 << 30
ONNX_NODES = 100_000
ONNX_NAME = 200
# Blocks of a model, and rows of a topology.
WORKLOAD_LAYERS = 1000
TOPOLOGY_LAYERS = 10_000
# The files that one search is for, and the quickest designs that it saves.
WORKLOADS = 16
WINNERS = 1000

# A sequencer program: one file of assembly or hex, one of Python, and the words of all files together.
PROGRAM_BYTES = 4 * 1024 * 1024
PYTHON_PROGRAM_BYTES = 128 * 1024
PROGRAM_WORDS = 1 << 16
PROGRAM_TENSORS = 1024
PROGRAM_TENSOR_BYTES = 1 << 30

# An encoding table: its file, its entries, one text in it, and the operands of one entry at all depths.
TABLE_BYTES = 64 * 1024 * 1024
TABLE_ENTRIES = 20_000
TABLE_TEXT = 1000
TABLE_OPERANDS = 64

# Width of the hardware's loop counters.
BOUND_BITS = 24
BOUND = (1 << BOUND_BITS) - 1

# Accumulators in one ring: what the search for defaults may spend, and what a config may ask for.
RING_BUDGET = 512
RING_DEPTH = 1 << 16

# Positions up to here are exact in the f32 that table angles are computed in.
POSITIONS = 1 << 24

# With `axi`: bytes of RAM that the search for defaults may spend, and that a config may ask for; banks in one memory.
ON_CHIP_BUDGET = 64 * 1024
ON_CHIP_BYTES = 8 * 1024 * 1024
BANKS = 256
# Bytes in the buffers of `spacetime.once`, unless the config allows more.
BUFFER_BYTES = 1024 * 1024
BUS_WIDTHS = (32, 64, 128, 256, 512)
# Combinations of the values in `kernel.strides`.
VARIANTS = 16
# Of `spacetime.tile_shapes`.
TILE_SHAPES = 7
# Of `kernel.output.shift`.
SHIFT = 63
FACTOR_BITS = 32

VERILOG_BYTES = 64 << 20
# A tensor file; its list of contents; the tensors that are read from it, and their bytes once unpacked.
TENSOR_FILE_BYTES = 16 << 30
TENSOR_INDEX_BYTES = 2 << 20
TENSORS_READ = 4096
TENSOR_BYTES_READ = 2 << 30

TENSOR_ELEMENTS = 1 << 26
MODEL_ITERATIONS = 1 << 34
MODEL_TERMS = 1 << 24
SIM_CYCLES = 1 << 23
SIM_STREAM_ELEMENTS = 1 << 26
# Instructions that the sequencer's model runs of one program.
PROGRAM_STEPS = 1 << 18


def in_units(size: int) -> str:
    """A limit in bytes, as the manual writes it."""
    shift, unit = next(pair for pair in ((30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "bytes")) if size >> pair[0])
    return f"{size / (1 << shift):g} {unit}"


def check(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise LimitError(f"{what} is {amount:,}, past the limit of {limit:,}; split the job into smaller ones")


def check_tensor(name: str, shape: Iterable[int]) -> None:
    check(f"the number of elements in {name}", prod(shape), TENSOR_ELEMENTS)
