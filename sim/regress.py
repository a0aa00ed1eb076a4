"""A released entry point. The regression is in `ropewalk.regress`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("ropewalk.regress", run_name="__main__")
