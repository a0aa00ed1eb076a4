"""Values, cycles and lint on seeded designs. `make regress` draws many more."""

from support import check, lint, seeded_jobs

from ropewalk.regress.bodies import random_vector
from ropewalk.regress.draws import design_of, random_array, random_rope


def exercise(keys, seed, folder):
    design = design_of(keys)
    jobs = seeded_jobs(design, 3, seed)
    check(design, jobs)
    check(design, jobs, stall=0.3, seed=seed, reset_at=5 + seed % 40)
    assert lint(design, folder) == ""


def test_random_array(array_seed, tmp_path):
    exercise(random_array(array_seed), array_seed, tmp_path)


def test_random_array_accelerator(axi_seed, tmp_path):
    exercise(random_array(axi_seed, axi=True), axi_seed, tmp_path)


def test_random_vector_unit(vector_seed, tmp_path):
    exercise(random_vector(vector_seed + 7), vector_seed, tmp_path)


def test_random_rope_unit(rope_seed, tmp_path):
    exercise(random_rope(rope_seed), rope_seed, tmp_path)
