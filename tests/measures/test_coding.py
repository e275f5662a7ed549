"""Codes, and the properties of entropy that they rest on."""

from itertools import pairwise, product

import numpy as np
import polars as pl
import pytest

import plentropy as pe


def words(text):
    return pl.DataFrame({"word": list(text)}, {"word": pl.String})


def entropy(counts):
    return pl.DataFrame({"n": counts}).select(pe.entropy_of_counts("n")).item()


def test_the_four_animals():
    message = "狗狗狗狗猫猫鱼鸟"
    fixed, best = words(message).info.fixed_code("word"), pe.huffman(words(message), "word")
    assert (fixed.encode("狗猫鱼鸟"), fixed.encode("鱼猫鸟狗")) == ("00011011", "10011100")
    assert (len(fixed.encode(message)), best.encode(message)) == (16, "00001010110111")
    assert best.mean_length == best.entropy == 1.75
    assert best.table.row(2) == ("鱼", 1, 0.125, 3.0, "110")


@pytest.mark.parametrize(("text", "bits"), [("zzzzz", 5), ("xxy", 3), ("", 0)])
@pytest.mark.parametrize("build", [pe.huffman, pe.fixed_code])
def test_round_trips(build, text, bits):
    code = build(words(text), "word")
    assert len(code.encode(text)) == bits
    assert code.decode(code.encode(text)) == list(text)


@pytest.mark.parametrize("seed", range(10))
def test_huffman_is_the_best_code_and_within_a_bit_of_entropy(seed):
    counts = np.random.default_rng(seed).integers(1, 40, 5) ** (1 + seed % 2)
    code = pe.huffman(pl.DataFrame({"word": np.repeat(range(5), counts)}), "word")
    kraft = [each for each in product(range(1, 5), repeat=5) if sum(2**-n for n in each) <= 1]
    assert code.mean_length == pytest.approx((kraft @ counts).min() / counts.sum())
    assert entropy(counts) <= code.mean_length <= entropy(counts) + 1


@pytest.mark.parametrize("seed", range(10))
def test_entropy_is_continuous_and_obeys_grouping(seed):
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.ones(6))
    nudged = np.append(shares, 0) + random.random(7) * 1e-9
    assert entropy(nudged) == pytest.approx(entropy(shares), abs=1e-7)
    parts = shares[:2], shares[2:]
    staged = entropy([part.sum() for part in parts]) + sum(p.sum() * entropy(p) for p in parts)
    assert entropy(shares) == pytest.approx(staged, abs=1e-12)


def test_entropy_grows_with_equally_likely_outcomes():
    assert all(a < b for a, b in pairwise(entropy([1] * n) for n in range(1, 30)))


def test_a_code_is_reopened_from_its_table(tmp_path):
    pe.fixed_code(words("abcc"), "word").table.write_csv(tmp_path / "code.csv")
    code = pe.Code(tmp_path / "code.csv")
    assert (code.encode("ca"), code.mean_length) == ("1000", 2)


def test_bad_codes_and_messages_are_refused():
    for table, cause in [
        ({"a": "0", "b": "11", "c": "01"}, "prefix"),
        ({"a": "1", "b": "1"}, "prefix"),
        ({"a": "2"}, "0 and 1"),
        (pl.DataFrame({"symbol": ["a", "a"], "codeword": ["0", "1"]}), "one codeword"),
    ]:
        with pytest.raises(pe.DataError, match=cause):
            pe.Code(table)
    code = pe.Code({"a": "0", "b": "10"})
    with pytest.raises(pe.DataError, match="position 1"):
        code.decode("01")
    with pytest.raises(pe.DataError, match="no symbol 'z'"):
        code.encode("az")
