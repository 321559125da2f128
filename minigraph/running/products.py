"""Products: the cheapest order for a chain of them, and sums of products in one sweep."""

from collections.abc import Callable, Sequence

from .terms import SCALAR, Term, matmul, rewrite, term, uses, work

LONGEST = 10  # factors that are ordered at once


def _cheapest(factors: list[Term]) -> Term:
    """The classic dynamic programme. A product of fixed factors is nearly free."""
    best = {(i, i + 1): (0.0, x) for i, x in enumerate(factors)}
    for length in range(2, len(factors) + 1):
        for i in range(len(factors) - length + 1):
            ways = []
            for k in range(i + 1, i + length):
                (before, a), (after, b) = best[i, k], best[k, i + length]
                cost = (
                    a.shape[0] * (a.shape[1] + 8) * b.shape[1] / (100 if a.fixed and b.fixed else 1)
                )
                ways.append((before + after + cost, a, b))
            cost, a, b = min(ways, key=lambda way: way[0])
            best[i, i + length] = cost, matmul(a, b)
    return best[0, len(factors)][1]


def _reordered(roots: Sequence[Term], may_open: Callable[[Term], bool]) -> list[Term]:
    chains: dict[Term, list[Term]] = {}

    def rule(t: Term, new: dict[Term, Term]) -> Term | None:
        if t.op not in ("matmul", "T"):
            return None
        parts = [chains[x] if x in chains and may_open(x) else [new[x]] for x in t.args]
        if t.op == "T":
            chains[t] = [x.T for x in reversed(parts[0])]
        else:
            chain = parts[0] + parts[1]
            chains[t] = chain if len(chain) <= LONGEST else [new[x] for x in t.args]
        return _cheapest(chains[t])

    return rewrite(roots, rule)


def order_chains(roots: Sequence[Term]) -> list[Term]:
    """A product that is used twice may be worth keeping, or not, so both are tried."""
    count = uses(roots)
    ways = [_reordered(roots, lambda t: count[t] == 1), _reordered(roots, lambda _: True)]
    return min(ways, key=work)


def inner_products(roots: Sequence[Term]) -> list[Term]:
    """sum(a * b) becomes vdot(a, b), which makes no array."""
    count = uses(roots)

    def rule(t: Term, new: dict[Term, Term]) -> Term | None:
        if t.op != "sum" or t.shape != SCALAR or count[t.args[0]] > 1:
            return None
        x = new[t.args[0]]
        if x.op not in ("multiply", "square") or x.args[0].shape != x.args[-1].shape:
            return None
        return term("vdot", [x.args[0], x.args[-1]], SCALAR)

    return rewrite(roots, rule)
