import csv
import html
import re
from pathlib import Path

import pytest

NAMES = ["=1+1", "<script>alert(1)</script>", "$\\broken{$ & é 卷积", "x;=2"]
TOPOLOGY = "Layer,M,N,K,\n" + "".join(f"{name},{40 + n},30,20,\n" for n, name in enumerate(NAMES))
SMALL = ["--pes", 2, "--max-simd", 1, "--max-bus-width", 32, "--max-memory", "4KiB"]


@pytest.mark.filterwarnings("error:Glyph")
def test_it_prints_the_front_and_saves_tables_a_page_and_configs(cli, monkeypatch):
    monkeypatch.setattr("ropewalk.explore.search._EFFORT", 2000)
    Path("my net.csv").write_text(TOPOLOGY)
    outcome = cli("explore", "my net.csv", *SMALL, "--json")
    report, folder = outcome.json, Path("explore-my_net")
    best = report["designs"][0]
    assert outcome.status == 0
    assert all(text in outcome.err for text in ("Pareto front", best["name"], "bottleneck", *NAMES))
    assert best["cycles"] == sum(layer["cycles"] for layer in best["layers"])
    assert cli("explain", best["config"], "--json").json["cycles"] == best["layers"][0]["cycles"]

    designs, layers = (
        list(csv.DictReader((folder / x).read_text().splitlines())) for x in ("designs.csv", "layers.csv")
    )
    assert len(designs) == report["designs_ranked"] > len(report["designs"])
    assert (designs[0]["config"], int(designs[0]["cycles"])) == (Path(best["config"]).name, best["cycles"])
    assert [row["name"] for row in layers[:4]] == ["'=1+1", *NAMES[1:3], "x;'=2"]

    page = (folder / "report.html").read_text()
    assert page.count("<svg") == 2
    assert "<script" not in page
    assert all(name in html.unescape(page) for name in NAMES)
    assert re.findall(r'(?:src|href)="[^#]', page) == []


def test_a_limit_on_dsps_does_not_bound_products_that_need_none(cli, monkeypatch):
    monkeypatch.setattr("ropewalk.explore.search._EFFORT", 200)
    types = ["--set", "kernel.types={A: int4, B: int4, C: int32}"]
    outcome = cli("explore", "gemm", *SMALL, *types, "--max-dsps", 0, "--json")
    best = outcome.json["designs"][0]
    assert (best["macs"], best["dsps"], best["pack"]) == (2, 0, False)
    assert "0 DSPs" in outcome.err
    assert "Chosen for one layer." in Path(best["config"]).read_text()


@pytest.mark.regress
def test_verify_shows_predicted_beside_measured(cli):
    Path("net.csv").write_text(TOPOLOGY)
    outcome = cli("explore", "net.csv", *SMALL, "--verify", 1, "--json")
    best, second = outcome.json["designs"][:2]
    assert (outcome.status, "measured" in second, outcome.err.count("bit-exact")) == (0, False, len(NAMES))
    assert best["cycles"] == pytest.approx(sum(layer["cycles"] for layer in best["measured"]["layers"]), 0.02)
    assert best["luts"] == pytest.approx(best["measured"]["resources"]["luts"], 0.15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--max-memory", "lots"], "such as 128KiB"),
        (["--scheduler", "tcp://127.0.0.1:1"], "add --verify"),
        (["--verify", 2000], "--verify"),
        (["--max-memory", 100], "100 bytes on chip; raise --max-memory"),
        (["--max-dsps", 0], "--max-dsps 0; the least that one needs is 1"),
        (["-o", "taken"], "not a folder"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(cli, arguments, cause):
    Path("taken").touch()
    outcome = cli("explore", "gemm", "--pes", 4, *arguments)
    assert (outcome.status, [path.name for path in Path().iterdir()]) == (2, ["taken"])
    assert cause in outcome.err


def test_it_ranks_designs_behind_the_given_memory_and_shows_progress(cli, monkeypatch):
    monkeypatch.setattr("ropewalk.explore.search._EFFORT", 200)
    Path("net.csv").write_text(TOPOLOGY)
    free = cli("explore", "net.csv", *SMALL, "--json").json["designs"][0]
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    outcome = cli("explore", "net.csv", *SMALL, "--memory-bursts", 1, "--json")
    best = outcome.json["designs"][0]
    assert "screening grids" in outcome.err
    explained = [cli("explain", x["config"], "--memory-bursts", 1, "--json").json["cycles"] for x in (best, free)]
    assert free["layers"][0]["cycles"] < best["layers"][0]["cycles"] == explained[0] <= explained[1]
