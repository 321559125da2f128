"""Random well-shaped expressions, as Python source that minigraph and the oracle can both run."""

import numpy as np
from hypothesis import strategies as st

import minigraph as mg

SIZES = ("n", "k", "m")
LIBRARY = {name: getattr(mg, name) for name in mg.__all__ if name not in mg._LAZY}
SMOOTH = ["tanh({})", "sigmoid({})", "softplus({})", "exp(tanh({}))", "square({})", "(-{})"]
SMOOTH += ["log(1 + {}**2)", "sqrt(2 + tanh({}))", "log2(1 + exp({}))", "{}**3", "({} / 3)"]
SMOOTH += ["(2 * {})", "(1 - {})", "(1 + {}**2)**-0.5", "log(sigmoid({}))", "(0.1 * {})"]
KINKED = ["relu({})", "abs({})", "sign({})", "(1.0 * ({} > 0.25))"]
BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} * {})", "({} / (1 + {}**2))"]
BINARY += ["(2 + tanh({}))**tanh({})"]


class Generator:
    """`variables` maps each name used so far to its sizes and domain."""

    def __init__(self, random, kinks=True, units=True, domains=True):
        self.random, self.kinks, self.units, self.domains = random, kinks, units, domains
        self.variables = {}

    def size(self):
        return self.random.choice(SIZES + SIZES + (1,) * self.units)

    def shape(self):
        return tuple(self.size() for _ in range(self.random.choice([0, 1, 1, 2, 2])))

    def variable(self, shape):
        domains = [None] * 5
        if self.domains:
            domains += ["positive", "unit"] + ["onehot"] * (len(shape) == 2)
            domains += ["symmetric", "spd"] * (len(shape) == 2 and shape[0] == shape[1])
        old = [name for name, (sizes, _) in self.variables.items() if sizes == shape]
        if old and self.random.random() < 0.6:
            return self.random.choice(old)
        name = "cxA"[len(shape)] + str(len(self.variables) + 1)
        self.variables[name] = shape, self.random.choice(domains)
        return name

    def expression(self, shape, depth):
        if depth == 0 or self.random.random() < 0.08:
            return self.variable(shape)
        pick = self.random.choice

        def sub(*sizes):
            return self.expression(sizes, depth - 1)

        def elementwise():
            form = pick(SMOOTH + KINKED * self.kinks)
            return form.format(f"({sub(*shape)})" if "{}**" in form else sub(*shape))

        def binary():
            partners = [shape] * 3 + [()] + [shape[1:]] * (shape[1:] != shape[:1] or len(shape) < 2)
            other = sub(*pick(partners))
            if len(shape) == 2 and self.random.random() < 0.2:
                other = f"({sub(shape[0])})[:, None]"
            pair = [f"({sub(*shape)})", f"({other})"]
            self.random.shuffle(pair)
            return pick(BINARY + ["maximum({}, {})", "minimum({}, {})"] * self.kinks).format(*pair)

        def reduction():
            name = pick(
                ["sum", "sum", "mean", "sumsq", "logsumexp", "norm"] + ["max", "min"] * self.kinks
            )
            if not shape:
                return f"{name}({sub(*(self.shape() or ('n',)))})"
            axis = pick([0, 1])
            kept = len(shape) == 2
            sizes = [shape[1 - axis] if kept else shape[0]]
            sizes.insert(axis, self.size())
            if kept:
                return f"({sub(*shape)} * {name}({sub(*sizes)}, axis={axis}, keepdims=True))"
            return f"{name}({sub(*sizes)}, axis={axis})"

        def product():
            k = self.size()
            left = pick([0, 1]) if len(shape) == 1 else len(shape) // 2
            return f"(({sub(*shape[:left], k)}) @ ({sub(k, *shape[left:])}))"

        def invertible(n):
            return f"(tanh({sub(n, n)}) / {n} + 2 * eye({n}))"

        n = self.size()
        ways = [elementwise, elementwise, binary, binary, reduction, product, product]
        if not shape:
            ways.append(lambda: f"{pick(['trace', 'det'])}({sub(n, n)})")
            ways.append(lambda: pick([f"logdet({invertible(n)})", f"({sub()} / {n})"]))
        elif len(shape) == 1:
            ways.append(lambda: f"diag({sub(*shape, *shape)})")
            ways.append(lambda: pick(["softmax({})", "log(softmax({}))"]).format(sub(*shape)))
        else:
            ways.append(lambda: f"({sub(*shape[::-1])}).T")
            ways.append(lambda: f"outer({sub(shape[0])}, {sub(shape[1])})")
            ways.append(lambda: f"softmax({sub(*shape)}, axis={pick([0, 1])})")
            if shape[0] == shape[1]:
                ways += [lambda: f"inv({invertible(shape[0])})", lambda: f"diag({sub(shape[0])})"]
        return pick(ways)()


class Case:
    """Source, its graph, and a point."""

    def __init__(self, source, variables, sizes, seed=0):
        self.source, self.variables, self.sizes = source, variables, sizes
        self.rng = np.random.default_rng(seed)
        self.graphs = {n: mg.var(n, *shape, domain=d) for n, (shape, d) in variables.items()}
        self.graph = self.build(source)
        self.values = {name: self.draw(*declared) for name, declared in variables.items()}
        self.used = [name for name in variables if name in compile(source, "", "eval").co_names]

    def __repr__(self):
        return f"Case({self.source!r}, {self.variables}, {self.sizes})"

    def build(self, source):
        return eval(source, LIBRARY | {s: mg.dim(s) for s in SIZES} | self.graphs)

    def evaluate(self, graph):
        return mg.evaluate(graph, self.values | self.sizes)

    def draw(self, shape, domain=None):
        x = self.rng.normal(size=[self.sizes.get(s, s) for s in shape])
        if domain == "onehot":
            return (x == x.max(axis=0)).astype(float)
        if domain in ("symmetric", "spd"):
            return (x + x.T) / 2 if domain == "symmetric" else x @ x.T / len(x) + np.eye(len(x))
        return {"positive": np.exp(x / 2), "unit": 1 / (1 + np.exp(x))}.get(domain, x)

    def direction(self, name):
        shape, domain = self.variables[name]
        return self.draw(shape, "symmetric" if domain in ("symmetric", "spd") else None)


def random_case(random, scalar=True, depth=3, smallest=1, **options):
    generator = Generator(random, **options)
    source = generator.expression(() if scalar else generator.shape(), depth)
    sizes = {size: random.randint(smallest, 4) for size in SIZES}
    return Case(source, generator.variables, sizes, random.randrange(10**6))


def cases(**options):
    return st.randoms(use_true_random=True).map(lambda random: random_case(random, **options))


def close(actual, expected, tolerance=1e-8):
    assert np.shape(actual) == np.shape(expected)
    scale = max(1, np.abs(expected).max())
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
