"""Pictures: an SVG of any design, and a text diagram of an array."""
