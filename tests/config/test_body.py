import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ropewalk.config.body import parse_body, parse_conditions

LOOPS = ["i", "j", "k"]


@pytest.mark.parametrize(
    "text",
    [
        "C[i,j]+=A[i,k]*B[k,j]",
        "C[i][j] += A[i][k] * B[k][j];",
        "C[i, j] = C[i, j] + A[i, k] * B[k, j]",
        "C[i, j] = A[i, k] * B[k, j]\n + C[i, j]",
        "C[1*i, j + 0] += A[2*(i + 1) - i - 2, k] * B[k + j - j, -(-j)]",
    ],
)
def test_spellings_of_one_body(text):
    assert str(parse_body(text, LOOPS)) == "C[i, j] += A[i, k] * B[k, j]"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("C[i, j] += A[i*k] * B[j]", "multiplies two loops"),
        ("C[i, j] += A[i/2] * B[j]", "affine"),
        ("C[i, j] += A[l] * B[j]", 'no loop named "l"; the loops are i, j, k'),
        ("C[i, j] = A[i] * B[j]", "must add one product"),
        ("C[i, j] += A[i] + B[j]", "must add one product.*a bias or a scale"),
        ("C[i, j] += A[i] * B[j] if i > j", "a list of statements"),
        ("C[i, j] += A[i]\u200b* B[j]", r'found "\\u200b"'),
        ("C[i, j] += A[i] * (B[j] * B[k])", "must add one product"),
        ("C[i, j] += A[i] B[j]", "column 17"),
        ("C[i, j] += A[i]" + " * A[i]" * 5000, "more than 128 operands"),
        ("C[i, j] += __import__('os').system('x')", r'expected "\["'),
        ("C[i] += A[" + "(" * 5000, "nests"),
        ("C[i] += A[99999999*99999999*i] * B[j]", "limit"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_body(text, LOOPS)


@pytest.mark.parametrize("text", ["(i > k and j == k)", "(i > k) && (j == k)", "((i > k) and (j + 1) == k + 1)"])
def test_brackets_may_stand_around_conditions(text):
    assert parse_conditions(text, LOOPS) == parse_conditions("i > k and j == k", LOOPS)


@settings(derandomize=True, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*"ijk+-*(),023", "][", " "]), max_size=10).map("".join))
def test_a_subscript_is_refused_or_prints_back_to_itself(text):
    try:
        statement = parse_body(f"C[i] += A[{text}] * B[j]", LOOPS)
    except ValueError:
        return
    assert parse_body(str(statement), LOOPS) == statement
