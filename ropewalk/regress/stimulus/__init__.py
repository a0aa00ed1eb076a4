"""The scenarios that the benches play on each kind of design, the quickest first."""
