import io

import pytest

from ropewalk.base.progress import progress_bar


@pytest.mark.parametrize(("is_terminal", "total"), [(True, 2000), (False, 2000), (True, None)])
def test_a_bar_counts_steps_only_on_a_terminal(monkeypatch, is_terminal, total):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar("y[i]", total) as advance:
        advance()
        advance(1000)
    if is_terminal and total:
        assert "y[i]" in screen.getvalue() and "1,001 of 2,000" in screen.getvalue()
    else:
        assert screen.getvalue() == ""
