"""Seeded ref-encoding tables with every untidiness of real ones. Shares no code with the product."""

import random

TOKENS = ["F16", "F32", "F16x2", "RN", "RZ", "U32", "64", "E", "SAT", "FTZ", "???0", "INVALID3"]
SUFFIXES = ["H0_H0", "H1", "X4", "64", "U32"]
SIGNS = ["cNEG", "cABS", "cNOT", "cINV", "H1"]
CONTROLS = [
    ("stall", 105, 4),
    ("y", 109, 1),
    ("r-bar", 110, 3),
    ("w-bar", 113, 3),
    ("b-mask", 116, 6),
    ("reuse", 122, 4),
]


def field(kind, start, length, **keys):
    unused = {"constant": None, "operand_index": None, "group_id": None, "name": None}
    return {"type": kind, "start": start, "length": length} | unused | keys


def bits(word, field):
    return word >> field["start"] & (1 << field["length"]) - 1


def register(reg_type="R", ident="0", modifiers=()):
    return {"type": "RegOperand", "reg_type": reg_type, "ident": ident, "modifiers": list(modifiers)}


def immediate(constant=0, kind="Int"):
    return {"type": f"{kind}IMMOperand", "constant": constant}


def branch(kind, *inner, **keys):
    return {"type": f"{kind}Operand", "sub_operands": list(inner)} | keys


def entry(name, fields, inst=0, operands=(), disasm=None, **keys):
    """Bits that `fields` leave free become constants, which are filled in from `inst`."""
    whole, end = [], 0
    for given in [*sorted(fields, key=lambda x: x["start"]), field("constant", 128, 0)]:
        whole += [field("constant", end, given["start"] - end), given]
        end = given["start"] + given["length"]
    whole = [x | {"constant": bits(inst, x)} if x["type"] == "constant" else x for x in whole if x["length"]]
    base_name, *opcode_modis = name.split(".")
    return {
        "disasm": disasm or f"{name} ;",
        "parsed": {"base_name": base_name, "modifiers": opcode_modis, "predicate": None, "operands": list(operands)},
        "opcode_modis": opcode_modis,
        "canonical_name": name,
        "ranges": {"inst": inst.to_bytes(16, "little").hex(), "ranges": whole},
        "modifiers": [],
        "operand_modifiers": {},
        "operand_interactions": None,
    } | keys


def _operand(rng):
    """An operand, and the width of each of its leaves."""
    address = branch("Address", register(modifiers=rng.choice([[], ["64"]])), immediate(16))
    return rng.choice(
        [
            *[(register(), [8])] * 5,
            (register("P"), [3]),
            (register("UR", "Z"), [rng.choice([0, 6])]),
            (register("SNOWFLAKE", "SR_TID.X"), [rng.choice([0, 4])]),
            (immediate(-1), [rng.choice([0, 5, 24])]),
            (immediate(rng.choice(["1.5", "+INF", "-QNAN", -1e20]), "Float"), [rng.choice([0, 16, 20, 32])]),
            (address, [8, 12]),
            (branch("Attribute", address), [8, 10]),
            (branch("ConstantMem", immediate(), address, cx=rng.random() < 0.5), [5, 8, 14]),
            (branch("Desc", register("UR"), address, g=rng.random() < 0.5), [6, 8, 8]),
        ]
    )


def _rows(rng, width, tokens):
    values = [value for value in range(1 << width) if rng.random() < 0.85] if rng.random() < 0.95 else []
    return [[n, "".join(f"{token}." for token in rng.sample(tokens, rng.choice([0, 1, 1, 1, 2])))] for n in values]


def _random_entry(rng, name, opcode, number):
    operands = [_operand(rng) for _ in range(rng.randrange(6))]
    widths = [width for _, leaves in operands for width in leaves]
    wanted = [("modifier", rng.randint(1, 4), {"group_id": n}) for n in range(rng.randrange(5))]
    wanted += [("flag", 1, {"name": rng.choice(TOKENS)}) for _ in range(rng.randrange(4))]
    for index, width in enumerate(widths):
        low = rng.randrange(width) if width and rng.random() < 0.3 else 0
        wanted += [("operand", part, {"operand_index": index}) for part in (low, width - low) if part]
        signs = rng.sample(SIGNS, rng.choice([0, 0, 0, 1, 2]))
        wanted += [("operand_flag", 1, {"operand_index": index, "name": sign}) for sign in signs]
        wanted += [("operand_modifier", 2, {"operand_index": index})] * (rng.random() < 0.1)
    rng.shuffle(wanted)

    fields = [field("constant", 0, 12)] if rng.random() < 0.95 else [field("constant", 0, 9)]
    optional = [("predicate", 12, 4), *CONTROLS]
    fields += [field(*x) for x in optional if x[0] not in ("predicate", "r-bar", "w-bar") or rng.random() < 0.85]
    start = 16
    for kind, length, keys in wanted:
        if start + length <= 105:
            fields.append(field(kind, start, length, **keys))
            start += length + rng.choice([0, 0, 1, 2])
    # Constants are mostly zero, so that entries with one opcode match the same words.
    inst = opcode | sum(rng.getrandbits(x["length"]) << x["start"] for x in fields if x["type"] != "constant")
    return entry(
        name,
        fields,
        inst,
        [operand for operand, _ in operands],
        disasm=f"@P0 {name}.VENDOR R0, [R{number}+-0x20], SR_TID.X ;",
        modifiers=[_rows(rng, x["length"], TOKENS) for x in fields if x["type"] == "modifier"],
        operand_modifiers={
            str(x["operand_index"]): _rows(rng, 2, SUFFIXES) for x in fields if x["type"] == "operand_modifier"
        },
        operand_interactions=rng.choice([None, {"GPR": [[n, "R" if n else "W", 1] for n in range(len(widths))]}]),
    )


def untidy_table(seed, count):
    rng, table = random.Random(seed), {}
    for number in range(count):
        family = rng.randrange(max(1, count // 3))
        name = ".".join([f"OP{family // 3}", *rng.sample(TOKENS, rng.choice([0, 0, 1]))])
        key = f"{number}.{name}{rng.choice(['_R_R', '_c[I][I]', ' odd; key'])}"
        table[key] = _random_entry(rng, name, family, number)
    return table


def matching_word(rng, source):
    """Random bits, often all zeros or all ones in a field, under the entry's constants."""
    word = 0
    for x in source["ranges"]["ranges"]:
        free = rng.choice([0, (1 << x["length"]) - 1, *[rng.getrandbits(x["length"])] * 3])
        word |= (x["constant"] if x["type"] == "constant" else free) << x["start"]
    return word
