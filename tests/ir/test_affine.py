from itertools import product

from loopwright.ir.affine import Affine, Floor
from loopwright.ir.build import NO, YES, compare, greatest, least
from loopwright.ir.names import fresh

i, n = Affine.of("i"), Affine.of("n")


def test_terms_cancel_and_print_in_a_fixed_order():
    assert str(n - i * 2 + 3 - n + i) == "-i + 3"
    assert n + i == i + n


def test_division_rounds_down_for_negative_values_too():
    quotient = (i * 6 + n - 1) // 3
    assert quotient == i * 2 + Floor(n - 1, 3)
    for a, b in product(range(-7, 8), repeat=2):
        assert quotient.substitute({"i": Affine.of(a), "n": Affine.of(b)}) == Affine.of((6 * a + b - 1) // 3)


def test_a_rounded_name_has_no_slope():
    assert (i * 3 + n // 2).slope("i") == 3
    assert (i * 3 + n // 2).slope("n") is None


def test_what_is_known_is_folded():
    assert (compare(n - 1, "<", n), compare(n, "<", n)) == (YES, NO)
    assert (least([n + 2, n - 1]), greatest([n + 2, n - 1])) == (n - 1, n + 2)


def test_fresh_names_are_plain_identifiers():
    assert fresh("größe->x", set()) == "gr_e_x"
    assert fresh("i", {"i", "i2"}) == "i3"
