"""The host's side of a board, which it reaches through LiteX's server. It needs no LiteX package."""
