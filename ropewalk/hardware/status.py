"""How a job ends."""

from enum import IntEnum


class Status(IntEnum):
    """How an accelerator's job ended. The numbers below 32 are those of the operator library InfiniCore."""

    SUCCESS = 0
    BAD_PARAM = 3
    BAD_TENSOR_DTYPE = 10
    BAD_TENSOR_SHAPE = 11
    BAD_TENSOR_STRIDES = 12
    ADDRESS_WRAPS = 32
    READ_ERROR = 33
    WRITE_ERROR = 34
    STOPPED = 35
    BAD_COMMAND = 36
    PROGRAM_FAULT = 37


DESCRIPTIONS = {
    Status.SUCCESS: "the output is in memory",
    Status.BAD_PARAM: "a setting is not allowed, or a position is outside its table",
    Status.BAD_TENSOR_DTYPE: "a type is not supported",
    Status.BAD_TENSOR_SHAPE: "a size is 0, too large, or at odds with another",
    Status.BAD_TENSOR_STRIDES: "an address or a stride is no multiple of the element's size, or RoPE's heads overlap",
    Status.ADDRESS_WRAPS: "a tensor would end past the top of the address space",
    Status.READ_ERROR: "memory answered a read with SLVERR or DECERR",
    Status.WRITE_ERROR: "memory answered a write with SLVERR or DECERR",
    Status.STOPPED: "the host wrote `stop`",
    Status.BAD_COMMAND: "a command is not in the table, names no register, or came before the last was taken",
    Status.PROGRAM_FAULT: "the program ended with an event that it had not read from EXC",
}
