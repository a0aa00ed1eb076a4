"""What synthesis is told of a memory."""


def ram_attributes(*, is_block_ram: bool = False) -> dict[str, int | str]:
    """For one whose word is never used if it is read as it is written. Not told so, synthesis builds a bypass."""
    return {"no_rw_check": 1, "ram_style": "block"} if is_block_ram else {"no_rw_check": 1}
