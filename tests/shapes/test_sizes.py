"""The size algebra against plain integers."""

import math
import operator
import random

import pytest

from shapelsp.shapes import sizes
from shapelsp.shapes.bounds import certain_range, usual_range
from shapelsp.shapes.compare import Answer, compare
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.shapes.trail import Trail

SYMBOLS = [Symbol(name, Kind.DECLARED, minimum=0) for name in "abc"]
OPERATORS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (sizes.floordiv, operator.floordiv),
    (sizes.mod, operator.mod),
    (sizes.minimum, min),
    (sizes.maximum, max),
]


def formula(rng, depth):
    """A size, and a function that computes it with integers."""
    if depth == 0 or rng.random() < 0.2:
        leaf = rng.choice([*SYMBOLS, *SYMBOLS, *range(1, 7)])
        return leaf, lambda values: values.get(leaf, leaf)
    symbolic, plain = rng.choice(OPERATORS)
    left, compute_left = formula(rng, depth - 1)
    right, compute_right = formula(rng, depth - 1)
    if symbolic in (sizes.floordiv, sizes.mod) and usual_range(right)[0] < 1:
        return left, compute_left
    return symbolic(left, right), lambda values: plain(compute_left(values), compute_right(values))


def draws(rng, count=12):
    return [{symbol: rng.randint(1, rng.choice([2, 9, 60])) for symbol in SYMBOLS} for _ in range(count)]


@pytest.mark.parametrize("seed", range(4))
def test_normal_form_text_and_bounds_agree_with_integers(seed):
    rng = random.Random(seed)
    for _ in range(400):
        size, compute = formula(rng, 3)
        for values in draws(rng, 4):
            expected = compute(values)
            assert sizes.substitute(size, values.get) == expected, size
            assert eval(str(size), {symbol.name: value for symbol, value in values.items()}) == expected, size
            for low, high in (usual_range(size), certain_range(size)):
                assert low <= expected <= high, size


@pytest.mark.parametrize("seed", range(4))
def test_sizes_called_never_equal_are_never_equal(seed):
    rng = random.Random(seed)
    judged = 0
    for _ in range(800):
        (left, compute_left), (right, compute_right) = formula(rng, 2), formula(rng, 2)
        if compare(left, right, Facts(Trail())) is Answer.NEVER:
            judged += 1
            assert all(compute_left(values) != compute_right(values) for values in draws(rng, 40)), (left, right)
    assert judged > 50


def test_an_assumption_holds_wherever_the_equation_does():
    rng = random.Random(0)
    checked = 0
    for _ in range(600):
        (left, compute_left), (right, compute_right) = formula(rng, 2), formula(rng, 2)
        facts = Facts(Trail())
        facts.assume(left, right)
        for values in draws(rng, 30):
            factors = [atom for monomial in sizes.terms_of(left - right) for atom, _ in monomial]
            empty = any(sizes.substitute(atom, values.get) == 0 for atom in factors)  # sizes are taken to be positive
            if compute_left(values) == compute_right(values) and not empty:
                for symbol, size in ({} if facts.guessed else facts.ties).items():
                    checked += 1
                    assert sizes.substitute(size, values.get) == values[symbol], (left, right)
    assert checked > 200


def test_order_of_terms_does_not_matter():
    a, b, c = SYMBOLS
    assert (a + b) * (c + 1) == b + c * a + a + b * c
    assert sizes.floordiv(a * (b + 1) * c, b + 1) == a * c
    assert a // 2 // 3 == a // 6


def test_symbols_are_told_apart_by_origin():
    assert Symbol("n") != Symbol("n")


def test_huge_formulas_give_up():
    a, b, c = SYMBOLS
    assert isinstance(sizes.power(2, 2**99), Symbol)
    assert len(str(math.prod([a + b + c] * 200))) < 2_000
