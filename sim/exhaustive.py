"""A released entry point. The check is in `ropewalk.regress.exhaustive`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("ropewalk.regress.exhaustive", run_name="__main__")
