"""Plants faults in the emitted Verilog with Yosys, all in one module, and proves some of them harmless."""

import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ropewalk.base.cache import cached, digest
from ropewalk.base.errors import ToolError
from ropewalk.base.processes import capture, run_tool
from ropewalk.base.toolchain import find_tool
from ropewalk.design.base import Design
from ropewalk.flow import emit
from ropewalk.regress.blocks import blocks_of_modules

# The variable that numbers the active fault, from 1. Neither bench has to know of it.
SELECTOR = "ROPEWALK_MUTANT"
_SELECT_BITS = 8
_SELECT = f'reg [{_SELECT_BITS - 1}:0] mutant;\n  initial mutant = $c8("atoi(getenv(\\"{SELECTOR}\\"))");'
_MITER = Path(__file__).with_name("miter.v.jinja")
# Induction merges the registers, then the signals, that are always equal; `differs` must then be 0 in any state.
# The default solver gives up on adders, and loses equalities that hold. Limits are in conflicts, not in seconds.
_MERGE = "&get; &scl; &lcorr -c -C 20000; &scorr -c -C 1000; &put"
_DECIDE = "comb; cone -O 0; strash; dsat -C 20000"
# A fault may need a state that the stages before it never give, which one step of induction cannot see.
_DEEPER = "scorr -l -F 4 -C 1000"
# A proof that holds is usually quick, and one that fails can take hours. Giving up only lowers the score.
_PROOF_SECONDS = 30
# As flip-flops, a RAM this deep takes the proofs gigabytes. So they ask for equal inputs to it, whatever it answers.
_CUT_RAM_WORDS = 256
_CHANNEL = re.compile(r"(\w+_(?:t|aw|ar|w|b|r))(?!valid|ready)[a-z]+")


@dataclass(frozen=True)
class Mutants:
    folder: Path

    @property
    def faults(self) -> list[str]:
        """Each as the Yosys command that plants it in `sound.il`, with its line of the Verilog as a comment."""
        lines, faults = ((self.folder / x).read_text().splitlines() for x in ("design.v", "faults.ys"))
        # A source that spans several lines is an instance or a whole `always` block.
        sources = (re.search(r"design\.v:(\d+)\.\d+-\1\.", fault) for fault in faults)
        return [f"{x} # {lines[int(at[1]) - 1].strip()}" if at else x for x, at in zip(faults, sources, strict=True)]

    @property
    def verilog(self) -> bytes:
        text = (self.folder / "mutants.v").read_text().replace(", mutant);", ");", 1)
        return re.sub(r"input \S+ mutant;\s+wire \S+ mutant;", lambda _: _SELECT, text).encode()

    def is_dead(self, number: int) -> bool:
        """Whether every port and every next state is the same in any state, as with a bit that nothing reads."""
        faulty, sound = _selected(self.folder / "single.blif", number), self.folder / "sound.aig"
        return "UNSATISFIABLE" in _abc(f'{faulty}; zero; miter -c -n "{sound}"; iprove')

    def is_harmless(self, number: int) -> bool:
        """Whether Yosys's ABC proves that no inputs, however many cycles of them, make the fault show on a port."""
        try:
            return any(self._proves(number, induction) for induction in (_MERGE, f"{_MERGE}; {_DEEPER}"))
        except subprocess.TimeoutExpired:
            return False

    def _proves(self, number: int, induction: str) -> bool:
        miter = self.folder / "miter.blif"
        answer = _abc(f"{_selected(miter, number)}; {induction}; {_DECIDE}", _PROOF_SECONDS)
        if not re.search("SATISFIABLE|UNDECIDED", answer):
            raise ToolError(f"ABC gave no verdict on {miter}: {answer.strip()[-300:]}")
        return "UNSATISFIABLE" in answer


def _selected(netlist: Path, number: int) -> str:
    select = "".join(f"cof mutant[{bit}] {number >> bit & 1}; " for bit in range(_SELECT_BITS))
    return f'read_blif "{netlist}"; {select}strash'


def _abc(script: str, seconds: float | None = None) -> str:
    return capture([find_tool("yosys").path.with_name("yosys-abc"), "-q", script], timeout=seconds).stdout


def plant(design: Design, count: int, seed: int, within: str = "") -> Mutants:
    """Only the blocks whose names start with the pattern `within` get faults."""
    verilog, yosys = emit.verilog(design), find_tool("yosys")

    def build(folder: Path) -> None:
        def run(*commands: str) -> None:
            (folder / "script.ys").write_text("\n".join(commands))
            run_tool("Yosys failed", [yosys.path, "-q", "script.ys"], folder / "yosys.log")

        (folder / "design.v").write_bytes(verilog)
        cells = " ".join(f"{name}/c:*" for name, block in blocks_of_modules(design).items() if re.match(within, block))
        run(
            f"read_verilog -nosynthesis design.v; hierarchy -top {design.name}; proc -norom",
            f"setattr -set mutable 1 {cells}",
            "flatten -noscopeinfo; memory_collect; setundef -zero; opt_clean -purge; write_rtlil sound.il",
            f"mutate -list {2 * count} -seed {seed + 1} -o listed.ys a:mutable t:$mem_v2 %d",
        )
        # A fault in a clock only shows how a simulator orders events. One in Q would lose the initial value.
        listed = [x for x in (folder / "listed.ys").read_text().splitlines() if not re.search(" -port (CLK|Q) ", x)]
        faults = random.Random(seed).sample(listed, count)
        (folder / "faults.ys").write_text("\n".join(faults))
        run(
            "read_rtlil sound.il",
            *(f"{fault} -ctrl mutant {_SELECT_BITS} {n}" for n, fault in enumerate(faults, 1)),
            "opt_clean; write_verilog -noattr mutants.v",
            f"expose -evert t:$mem_v2 r:SIZE>={_CUT_RAM_WORDS} %i; tee -q -o ports.txt portlist",
            "memory_map; techmap; opt_expr; setundef -zero -undriven -init; dffunmap; opt_merge; opt_clean -purge",
            "aigmap; write_blif single.blif; write_rtlil single.il",
        )
        (folder / "miter.v").write_text(_miter(design.name, (folder / "ports.txt").read_text()))
        run(
            "read_rtlil single.il",
            "read_verilog miter.v; hierarchy -top miter; proc; techmap miter; flatten; aigmap",
            "write_blif miter.blif",
        )
        # Hashed once, the netlists are several times quicker to read.
        for netlist in (folder / "single.blif", folder / "miter.blif"):
            _abc(f'read_blif "{netlist}"; strash; write_blif "{netlist}"')
        (folder / "single.il").unlink()
        _abc(f'{_selected(folder / "single.blif", 0)}; zero; write_aiger "{folder / "sound.aig"}"')

    sources = (Path(__file__).read_bytes(), _MITER.read_bytes())
    return Mutants(cached("mutants", digest(verilog, count, seed, within, yosys.version, sources), build))


def _miter(top: str, port_list: str) -> str:
    inputs, outputs = (
        {name: bits for bits, name in re.findall(rf"^{way} (\S+) (\S+)$", port_list, re.MULTILINE) if name != "mutant"}
        for way in ("input", "output")
    )
    valids = {name: f"{found[1]}valid" for name in outputs if (found := _CHANNEL.fullmatch(name))}
    guards = {name: valids[name] if valids.get(name) in outputs else None for name in outputs}
    return jinja2.Template(_MITER.read_text()).render(top=top, inputs=inputs, outputs=outputs, guards=guards)
