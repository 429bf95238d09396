import gzip
import re

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import manifolds_nc as mnc

EDGES = "4 3\n1 2 1\n1 3 -1.5\n3 2 2\n"
MARKET = "%%MatrixMarket matrix coordinate real symmetric\n% a comment\n4 4 3\n2 1 1\n3 1 -1.5\n3 2 2\n"
ADJACENCY = np.array([[0, 1, -1.5, 0], [1, 0, 2, 0], [-1.5, 2, 0, 0], [0, 0, 0, 0]])
# Maximise 2 X₁₂ + 3 x₁ + x₂ with tr X = 2 and x₁ + 2 x₂ = 1, which gives 2 + 3.
PROGRAM = "2\n2\n2 -2\n2 1\n0 1 1 2 1\n0 2 1 1 3\n0 2 2 2 1\n1 1 1 1 1\n1 1 2 2 1\n2 2 1 1 1\n2 2 2 2 2\n"
ORNATE = '"a title\n* a note\n2 = mDIM\n2 nBLOCK\n(2, -2) = bLOCKsTRUCT\n{+2.0D+00,\n1e0}\n0,1,2,1,1\n' + PROGRAM[23:]

FORMS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blank lines": lambda text: text.replace("\n", " \n\n").encode(),
    "comments": lambda text: text.replace("\n", " # café\n% more\n").encode("latin-1"),
    "no last newline": lambda text: text.strip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "sample"

    def written(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, write):
    for text in (EDGES, MARKET):
        assert_array_equal(mnc.read_graph(write(FORMS[form](text))).toarray(), ADJACENCY)
    for text in (PROGRAM, ORNATE):
        assert_allclose(mnc.solve(mnc.read_sdpa(write(FORMS[form](text))), seed=0).cost, 5, rtol=1e-6)


def test_repeats_loops_and_missing_weights(write):
    assert_array_equal(mnc.read_graph(write("2 3\n1,2\n2;1\n2 2\n")).toarray(), [[0, 2], [2, 1]])
    assert mnc.read_graph(write("3 0\n")).shape == (3, 3)


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize(("form", "field"), [(np.array, "real"), (scipy.sparse.coo_array, "pattern")])
def test_what_scipy_writes(symmetry, form, field, tmp_path):
    scipy.io.mmwrite(path := tmp_path / "graph.mtx", form(ADJACENCY), field=field, symmetry=symmetry)
    assert_array_equal(mnc.read_graph(path).toarray(), ADJACENCY if field == "real" else ADJACENCY != 0)


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        (mnc.read_graph, "", "line 1: found the end"),
        (mnc.read_graph, "1 2 1\n", "line 1: .* numbers of vertices and edges"),
        (mnc.read_graph, "1000000000000 1\n", "line 1: .* 10,000,000"),
        (mnc.read_graph, "5 1000000000000\n", "line 1: .* number of edges"),
        (mnc.read_graph, EDGES.replace("1 3", "0 3"), "line 3: .* from 1 to 4 as a vertex, not 0"),
        (mnc.read_graph, EDGES.replace("-1.5", "-1,5"), "line 3"),
        (mnc.read_graph, EDGES.replace("-1.5", "nan"), "line 3: .* finite"),
        (mnc.read_graph, EDGES[:-3], "line 4"),
        (mnc.read_graph, EDGES[:-6], "line 3: .* the 3 entries .* not 2"),
        (mnc.read_graph, EDGES + "1 4 1\n", "line 5: .* no more than"),
        (mnc.read_graph, EDGES.encode("utf-16"), "line 1: .* UTF-8"),
        (mnc.read_graph, gzip.compress(EDGES.encode())[:-9], "gzip data is damaged"),
        (mnc.read_graph, MARKET.replace("real", "complex"), "line 1"),
        (mnc.read_graph, MARKET.replace("4 4 3", "4 5 3"), "line 3: .* square"),
        (mnc.read_graph, MARKET.replace("4 4 3", "4 4 999999999"), "line 6: .* announces"),
        (mnc.read_graph, MARKET.replace("-1.5", "-1,5"), "line 5"),
        (mnc.read_graph, MARKET.replace("3 2 2", "1 2 1"), "line 6: .* one triangle"),
        (mnc.read_sdpa, "1000000000000\n", "line 1: .* number of constraints"),
        (mnc.read_sdpa, "1\n2\n9000000 9000000\n", "line 3: .* rows in all"),
        (mnc.read_sdpa, PROGRAM.replace("2 -2", "2 0"), "line 3: .* not empty"),
        (mnc.read_sdpa, PROGRAM.replace("\n2 1\n", "\n2\n"), "line 5: .* 2 entries of c"),
        (mnc.read_sdpa, PROGRAM + "3 1 1 1 1\n", "line 12: .* from 0 to 2 as the matrix"),
        (mnc.read_sdpa, PROGRAM + "1 1 1 3 1\n", "line 12: .* index in block 1"),
        (mnc.read_sdpa, PROGRAM + "1 2 1 2 1\n", "line 12: .* diagonal"),
        (mnc.read_sdpa, PROGRAM + "0 1 2 1 1\n", "line 12: .* line 5 again"),
        (mnc.read_sdpa, PROGRAM + "1 1 1 2 1e200\n", "line 12: .* 1e150"),
        (mnc.read_sdpa, PROGRAM[:-3], "line 11"),
    ],
)
def test_a_fault_names_its_line(reader, content, message, write):
    with pytest.raises(ValueError, match=message):
        reader(write(content))


WORDS = [
    "0",
    "1",
    "2",
    "-1",
    "-2",
    "1.5",
    "1e99",
    "1e-320",
    "1e308",
    "inf",
    "x",
    "",
    "\n",
    ",",
    "%",
    '"',
    "=",
    "{",
    "٣",
]


@settings(max_examples=150)
@given(
    st.sampled_from([(mnc.read_graph, EDGES), (mnc.read_graph, MARKET), (mnc.read_sdpa, PROGRAM)]),
    st.lists(st.tuples(st.integers(0, 200), st.sampled_from(WORDS) | st.text(max_size=3)), min_size=1, max_size=3),
)
def test_a_damaged_file_reads_or_names_a_line(write, sample, edits):
    reader, words = sample[0], re.split(r"(\s)", sample[1])
    for place, word in edits:
        words[place % len(words)] = word
    try:
        found = reader(write("".join(words)))
    except ValueError as error:
        assert re.search(r"line \d+: found .*, expected", str(error))
    else:
        matrix = found.C if reader is mnc.read_sdpa else found
        assert np.isfinite(matrix.data).all() and not (matrix != matrix.T).nnz


@given(st.sampled_from([b"", b"\x1f\x8b", b"%%MatrixMarket "]), st.binary(max_size=40))
def test_any_bytes_read_or_name_a_line(write, start, content):
    for reader in (mnc.read_graph, mnc.read_sdpa):
        try:
            reader(write(start + content))
        except ValueError as error:
            assert re.search(r"line \d+: ", str(error))


@pytest.mark.parametrize("ornament", ["", "\n", "# a note\n"])
def test_a_file_of_many_blocks(ornament, write, rng):
    (i, j), weights = rng.integers(1, 500, (2, 60_000)), rng.integers(1, 9, 60_000)
    lines = [f"{a} {b} {weight}\n" for a, b, weight in zip(i, j, weights)]
    lines[30_000] += ornament
    expected = np.zeros((500, 500))
    np.add.at(expected, (i - 1, j - 1), weights)
    found = mnc.read_graph(write("500 60000\n" + "".join(lines)))
    assert_array_equal(found.toarray(), expected + expected.T - np.diag(expected.diagonal()))
    lines[59_000] = "7 501 1\n"
    with pytest.raises(ValueError, match=f"line {59_002 + bool(ornament)}: found '7 501 1'"):
        mnc.read_graph(write("500 60000\n" + "".join(lines)))
