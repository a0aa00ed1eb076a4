"""The emitted float multipliers and adders against a reference in C++, on billions of pairs."""
