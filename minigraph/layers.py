"""Layers: thin builders of graphs. Calling a layer on an input gives its output.

Examples are columns, so an input is a vector (one example) or a matrix (a batch).
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .engine import functions, ops
from .engine.functions import graph, var
from .engine.graph import Expr, names, walk

if TYPE_CHECKING:
    from .table import Table

__all__ = [
    *("Layer", "Linear", "Bias", "Activation", "Square", "Sqrt", "Sigmoid", "Tanh", "ReLU"),
    *("Softplus", "Softmax", "Sum", "Sequential"),
]


class Layer:
    """Subclass it and write `forward`. Backprop is derived from the graph that it builds."""

    def forward(self, z: Expr) -> Expr:
        raise NotImplementedError

    def __call__(self, z: Any) -> Expr:
        return self.forward(graph(z))

    def __repr__(self) -> str:
        held = [str(value) for value in vars(self).values() if isinstance(value, Expr)]
        return f"{type(self).__name__}({', '.join(held)})"


class Linear(Layer):
    """weight @ z. The weight is any graph, so W and W.T can be two layers' weights."""

    def __init__(self, weight: Any) -> None:
        self.weight = graph(weight)

    def forward(self, z: Expr) -> Expr:
        return self.weight @ z


class Bias(Layer):
    """z + bias. A vector is added to each example."""

    def __init__(self, bias: Any) -> None:
        self.bias = graph(bias)

    def forward(self, z: Expr) -> Expr:
        return z + (self.bias[:, None] if (z.ndim, self.bias.ndim) == (2, 1) else self.bias)


class Activation(Layer):
    """f(z), for any elementwise f written with graph functions."""

    def __init__(self, f: Callable[[Expr], Any]) -> None:
        self.f = f

    def forward(self, z: Expr) -> Expr:
        a = graph(self.f(z))
        if not is_elementwise(a, z):
            raise ValueError(
                "an Activation's function must act on each entry alone and keep the shape;"
                " for anything else, subclass Layer"
            )
        return a


def is_elementwise(a: Expr, z: Expr) -> bool:
    """Does each entry of a depend on the same entry of z alone?"""
    reached = {z}
    for node in walk([a], lambda node: () if node is z else node.args):
        if node is not z and reached.intersection(node.args):
            if node.op.name not in ops.ELEMENTWISE and node.op is not ops.NAMED:
                return False
            reached.add(node)
    return a.ndim == z.ndim


class Square(Layer):
    def forward(self, z: Expr) -> Expr:
        return z**2


class Sqrt(Layer):
    def forward(self, z: Expr) -> Expr:
        return ops.SQRT(z)


class Sigmoid(Layer):
    def forward(self, z: Expr) -> Expr:
        return ops.SIGMOID(z)


class Tanh(Layer):
    def forward(self, z: Expr) -> Expr:
        return ops.TANH(z)


class ReLU(Layer):
    def forward(self, z: Expr) -> Expr:
        return ops.RELU(z)


class Softplus(Layer):
    def forward(self, z: Expr) -> Expr:
        return ops.SOFTPLUS(z)


class Softmax(Layer):
    """Turns each example into probabilities."""

    def forward(self, z: Expr) -> Expr:
        return functions.softmax(z, axis=0)


class Sum(Layer):
    """The sum of all entries of all examples."""

    def forward(self, z: Expr) -> Expr:
        return z.sum()


class Sequential(Layer):
    """Layers in a row. Printing it shows the table for the input it was last called on."""

    def __init__(self, *layers: Layer) -> None:
        for layer in layers:
            if not isinstance(layer, Layer):
                hint = (
                    f"write {layer.__name__}()" if isinstance(layer, type) else "use Activation(f)"
                )
                raise TypeError(f"Sequential takes layers, and {layer!r} is not one: {hint}")
        self.layers: list[Layer] = [
            inner
            for layer in layers
            for inner in (layer.layers if isinstance(layer, Sequential) else [layer])
        ]
        self._input: Expr | None = None

    def forward(self, z: Expr) -> Expr:
        self._input = z
        for layer in self.layers:
            z = layer(z)
        return z

    def steps(self, x: Any = None) -> list[Expr]:
        """The input, and each layer's output as a named step: z2, z3 and so on, then F."""
        steps = [graph(x) if x is not None else self._usual_input()]
        taken = names(walk([self.forward(steps[0]), steps[0]]))
        for number, layer in enumerate(self.layers, 2):
            z = layer(steps[-1])
            name = "F" if number > len(self.layers) and not z.dims else f"z{number}"
            while name in taken:
                name += "'"
            steps.append(z.named(name))
        return steps

    def _usual_input(self) -> Expr:
        if self._input is not None:
            return self._input
        held = [v for layer in self.layers for v in vars(layer).values() if isinstance(v, Expr)]
        weights = [layer.weight for layer in self.layers if isinstance(layer, Linear)]
        biases = [layer.bias for layer in self.layers if isinstance(layer, Bias)]
        rows = [w.dims[-1] for w in weights] + [b.dims[0] for b in biases if b.dims] + ["n"]
        batch = [b.dims[1] for b in biases if b.ndim == 2]
        return var("input" if "z1" in names(walk(held)) else "z1", rows[0], *batch[:1])

    def table(self, x: Any = None, notation: str = "text") -> "Table":
        """The tutorial's table: for each layer its weight, f, f', z and delta."""
        from .table import Table

        return Table(self.layers, self.steps(x), notation)

    def __repr__(self) -> str:
        return str(self.table())

    def _repr_latex_(self) -> str:
        return self.table()._repr_latex_()
