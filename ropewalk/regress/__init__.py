"""`make regress`: seeded designs, and two measures of the benches themselves."""
