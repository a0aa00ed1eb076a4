import pytest

from ropewalk import InputError
from ropewalk.flow.fpga.parts import find_part


@pytest.mark.parametrize(
    ("target", "typed", "name"),
    [
        ("ecp5", None, "LFE5U-85F-8"),
        ("ECP5", "45k", "LFE5U-45F-8"),
        ("ecp5", "25F-6", "LFE5U-25F-6"),
        ("ecp5", "LFE5UM5G-85F-8BG381C", "LFE5UM5G-85F-8"),
        ("ecp5", "um-45k-7", "LFE5UM-45F-7"),
        ("ice40", "iCE40UP5K-SG48", "iCE40UP5K"),
        ("xc7", "xc7a35ticsg324-1L", "XC7A35T"),
        ("xc7", "xc7z020clg400-1", "XC7Z020"),
        ("xc7", "a100t", "XC7A100T"),
        ("xc7", "xc7s50csga324-1", "XC7S50"),
        ("xc7", "xc7z007sclg225-1", "XC7Z007S"),
        ("xc7", "xc7vx485tffg1761-2", "XC7VX485T"),
        ("xcup", None, "XCZU7EV"),
        ("xcup", "xczu3eg-sbva484-1-e", "XCZU3EG"),
        ("xcup", "xczu3teg-sfvc784-1-e", "XCZU3TEG"),
        ("xcup", "XCZU19EG-2FFVC1760E", "XCZU19EG"),
        ("xcup", "xck26-sfvc784-2LV-c", "XCK26"),
    ],
)
def test_a_part_by_its_short_name_or_its_makers(target, typed, name):
    assert find_part(target, typed).name == name


@pytest.mark.parametrize(
    ("target", "typed"),
    [
        ("ecp5", "hx8k"),
        ("ecp5", "um5g-12F"),
        ("ecp5", "um5g-85F-6"),
        ("ice40", "85F"),
        ("xc7", "a35t; exit"),
        ("xcup", "xczu28dr"),
        ("asic", None),
    ],
)
def test_an_unknown_part_is_refused_with_the_known_ones(target, typed):
    with pytest.raises(InputError, match=r"(parts|families) are"):
        find_part(target, typed)


@pytest.mark.parametrize(
    ("typed", "device"), [("85F", "--85k"), ("LFE5UM-45F", "--um-45k"), ("um5g-85k", "--um5g-85k")]
)
def test_nextpnr_is_told_which_kind_of_ecp5_it_is(typed, device):
    assert find_part("ecp5", typed).routing == (device, "--speed", "8")


def test_luts_that_are_memory_or_carry_are_counted():
    cells = {"LUT6": 1, "INV": 2, "SRL16E": 4, "RAM32M": 2, "RAM64X1D": 8, "CARRY4": 99, "FDRE": 5, "RAMB36E1": 3}
    assert find_part("xc7").count(cells) == (1 + 2 + 4 + 8 + 16, 5, 0, 6)
    assert find_part("xcup").count({"RAM32M16": 1, "RAM64M8": 2, "DSP48E2": 3, "RAMB36E2": 1}) == (24, 0, 3, 2)
    assert find_part("ecp5").count({"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 1, "PFUMX": 9}).luts == 1 + 4 + 6
