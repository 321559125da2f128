"""What LaTeX and Unicode maths mean."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...arrays.special import UNSPECIFIED
from ...arrays.statistics import norm
from ...engine import functions as f
from ...engine import ops
from ...engine.graph import Expr, walk
from ...engine.shapes import Refused, ShapeError
from ...engine.sizes import names_in, parsed, put_in
from ..indices.building import entry
from ..indices.closing import closed
from ..indices.places import as_labels, counter, fixed, free_letters
from ..indices.ranges import natural_ranges
from ..signs import POSITIVE, sign_of
from ..write.terms import as_plane
from . import columns as c
from . import derivatives
from .idioms import CALLS
from .indexed import IndexedMeaning, Unroll
from .meaning import COMMON, Meaning, whole_number
from .scope import Derivative
from .syntax import RELATIONS, BadInput, Misfit, Missing, Node, is_indicator
from .vocabulary import CONVOLUTION, PLUS_ABOVE, REDUCING

ENTRYWISE = {"⊙": "multiply", "⊘": "divide", "^∘": "power", **COMMON}
FILLED = {"1": "ones", "0": "zeros"}
PRODUCTS = (" ", "·", "×")
ARITHMETIC = (ops.ADD, ops.SUB, ops.NEG, ops.MUL, ops.DIV)
MARKED = {"exp": r"\exp^\circ(A)", "sqrt": r"A^{\circ 1/2}"}
MARKED |= {"log": r"\log^\circ(A)", "log2": r"\log_2^\circ(A)"}
OF_A_MATRIX = (
    "of a square matrix, {} may be the matrix function, which is not read. For each entry, write {}"
)
UNDER = "this may or may not be under the derivative: bracket what is differentiated"
STAR = r"* between these arrays is ambiguous: write \odot, or put them side by side"
ALIKE = r"write \odot for the entrywise product, or transpose one of them"
SLOPES = (
    "this is a Jacobian, or the slope of each entry: write the slopes, as in f'(z),"
    r" or multiply by the Jacobian, as in J^\top g"
)


class LatexMeaning(IndexedMeaning):
    star: Node | None = None  # one between two vectors of the same length
    star_is_dot = False
    jacobian: Node | None = None  # a square one, in an entrywise product with a vector

    def formula(self, tree: Node, fits: Callable[[Any], bool] = lambda _: True) -> Any:
        """A * between two vectors is entrywise if that fits, and their dot product does not."""
        try:
            value = super().formula(tree, fits)
        except Misfit as misfit:
            if self.jacobian and misfit.kind == "shape":
                raise BadInput(SLOPES, self.jacobian.span) from None
            if not self.star or isinstance(misfit, Missing):
                raise
            raise BadInput(STAR, self.star.span) from None
        if self.jacobian and not (self.is_link and fits(value)):
            raise BadInput(SLOPES, self.jacobian.span)
        if self.star:
            other = LatexMeaning(self.source, self.scope, self.holes)
            other.star_is_dot, dot_fits = True, False
            with suppress(Misfit):
                dot_fits = fits(other.formula(tree, fits))
            if dot_fits or not fits(value):
                raise BadInput(STAR, self.star.span)
        return value

    def _starred(self, node: Node, a: Expr, b: Expr) -> Expr:
        """The entrywise product or the matrix product, where the shapes allow only one."""
        left, right = as_plane(a.dims), as_plane(b.dims)
        is_product = left[1] == right[0]
        may_broadcast = is_product and (c.is_square(a) or c.is_square(b)) and 1 in (*left, *right)
        if not is_product and left != right:
            raise Refused(f"{STAR}. If it is neither, {CONVOLUTION}")
        if self.scope.may_be_code or is_product == (left == right) or may_broadcast:
            raise Refused(STAR)
        if is_product:
            return c.times(a, b)
        if not c.is_matrix(a):
            if self.star_is_dot:
                return (a * b).sum()
            self.star = node
        return c.entrywise("multiply", a, b)

    def name(self, node: Node) -> Any:
        symbol, _, size = node.value.partition("_")
        if self.scope.find(node.value) or symbol not in ("I", "1", "0"):
            return super().name(node)
        if symbol == "0" and not size:
            return f.graph(0)
        words = re.split(r"\\times|×", size) if size else []
        sizes = [self._size(word, node) for word in words] or [self.some_size()]
        if symbol == "I" and sizes[0] != sizes[-1]:
            raise Refused("I is read for a square matrix")
        return c.settled(f.eye(sizes[0]) if symbol == "I" else CALLS[FILLED[symbol]](tuple(sizes)))

    def _size(self, word: str, node: Node) -> Any:
        size = parsed(word.strip("()"))
        named = (Node("name", name, (), node.span) for name in names_in(size))
        return f.dim(put_in(size, {x.value: f.as_size(Meaning.name(self, x)) for x in named}))

    def transpose(self, node: Node) -> Any:
        x, T = self.array(node.args[0]), self.scope.find("T")
        written = self.source[node.span].rstrip("}")
        if written.rstrip().endswith(("'", r"\prime")) and not self._is_transpose(node, x):
            advice = r"write ^\top, or \frac{d}{dx}"
            raise BadInput(f"this prime is a transpose or a derivative: {advice}", node.span)
        if T and not x.dims and not getattr(T.value, "dims", ()) and written.endswith("T"):
            raise BadInput(r"this is a transpose or a power T: write ^\top or ^{1 T}", node.span)
        return c.transposed(x)

    def _is_transpose(self, primed: Node, x: Expr) -> bool:
        """X' is. So is (y - Xw)' before a factor, if it has no function and no scalar variable."""
        known = self.scope.behind(primed.args[0])
        if not x.dims or (known and known.kind == "variable"):
            return bool(x.dims)
        for part in walk([x]):
            is_function = part.op.name in ops.ELEMENTWISE or part.op.name in UNSPECIFIED
            if (is_function and part.op not in ARITHMETIC) or (
                part.op is ops.VAR and not part.dims
            ):
                return False
        after = self.source.text[primed.span[1] :].lstrip(" ")
        is_argument = primed.args[0].kind != "group" and after.startswith(("(", r"\left"))
        has_call = any(part.kind == "call" for part in primed.walk())
        return bool(re.match(r"[\w(]|\\[A-Za-z]", after)) and not (is_argument or has_call)

    def binary(self, node: Node) -> Any:
        sign, (left, right) = node.value, node.args
        if sign == " " and is_indicator(left, right) and not self.scope.find(left.bare().value):
            return self.array(right)
        if sign in PRODUCTS:
            return self._product(node)
        if sign == "^" and left.kind == "name" and left.value == "e" and self._is_euler(right):
            if c.is_square(power := self.array(right)):
                raise Refused(OF_A_MATRIX.format("exp", MARKED["exp"]))
            return ops.EXP(power)
        if sign == "^":
            self._refuse_doubtful_power(node)
        if sign == "^" and (left.kind, left.value) == ("binary", "^"):
            raise Refused("a double superscript has two meanings: write {a^b}^c or a^{b^c}")
        a, b = self.array(left), self.array(right)
        if sign in RELATIONS:
            return self.compared(sign, a, b)
        if sign == "^" and c.is_square(a) and (letters := free_letters(b)):
            raise Unroll(letters[0])
        if sign == "^" and isinstance(exponent := fixed(b), int):  # as in W^{T-t}, once unrolled
            b = f.graph(exponent)
        for side, x, other in ((left, a, b), (right, b, a)) if sign == "⊙" else ():
            known = self.scope.behind(side.bare())
            has_derivative = any(part.kind == "derivative" for part in side.walk())
            has_derivative |= bool(known and any(x.slope is None for x in known.derivatives))
            if has_derivative and c.is_square(x) and other.dims and not c.is_matrix(other):
                self.jacobian = self.jacobian or side
        if sign in ("+", "-"):
            self._refuse_doubtful_sum(node, a, b)
        if sign == "^" and left.span == node.span and left.value in ops.ELEMENTWISE:
            sign = "^∘"  # tanh²(Z)
        if sign == "^" and isinstance(power := whole_number(b), int) and power < 0:
            self._refuse_shift(left)
            if (left.kind, left.value) == ("call", "trace"):
                advice = r"write \frac{1}{tr(A)} or tr(A^{-1})"
                raise Refused(f"this inverts the trace, or the matrix in it: {advice}")
        if sign in ("/", "frac") and c.is_square(b):
            raise Refused(r"dividing by a square matrix is ambiguous: write A^{-1} or \oslash A")
        if sign == "*" and a.dims and b.dims:
            return self._starred(node, a, b)
        if sign == "^" and (c.is_square(a) or c.is_square(b)):
            if not isinstance(power := whole_number(b), int):
                raise Refused(r"this reads as a matrix power: for each entry, write ^{\circ p}")
            return c.of_square("matrix_power", a, power)
        name = {"/": "divide", "frac": "divide", "*": "multiply", "^": "power", **ENTRYWISE}[sign]
        return c.entrywise(name, a, b)

    def _refuse_doubtful_power(self, node: Node) -> None:
        """log(x + a)² is the square of the log, but log (x + a)² and log(1 - p)^k seldom are."""
        call, exponent = node.args
        if call.kind != "call" or call.value not in ("log", "log2", "exp"):
            return
        if call.span == node.span or call.args[0].kind in ("name", "entry"):
            return
        stands_apart = re.match(r"\\?\w+\s+(?:\\left\s*)?[(\[]", self.source[call.span])
        has_letters = any(x.kind in ("name", "entry", "counter") for x in exponent.walk())
        if stands_apart or (has_letters and call.value != "exp"):
            name = "\\" + call.value.removesuffix("2")
            advice = f"write ({name}(u))^2 or {name}((u)^2)"
            cause = f"this power may or may not be inside the function: {advice}"
            raise BadInput(cause, (call.span[1], node.span[1]))

    def derivative(self, node: Node) -> Any:
        """In d/dx [x²] eˣ, the bracket may be all that is differentiated. It is not if it is there
        to hold a sum together, as in d/dx (1 - x) x, or if the derivative starts the equation."""
        top, below = node.args[:2]
        is_operator = top.span[0] > below.span[0]
        product = top
        while product.kind == "binary" and product.value in PRODUCTS:
            first, factor = product.args
            if first.kind == "group" and is_operator and self.is_link and self._ends_it(product):
                if (x := self.array(factor)).dims or self.ends(node)[1] in walk([x]):
                    raise BadInput(UNDER, (factor.span[0], top.span[1]))
            product = first
        return super().derivative(node)

    def _ends_it(self, product: Node) -> bool:
        bracket = product.args[0]
        inner, written = bracket.args[0], self.source[bracket.span]
        is_sum = inner.kind == "binary" and inner.value in ("+", "-")
        is_needed = is_sum and product.value == " " and written.startswith("(")
        return not is_needed and not written.startswith("{")

    def _is_euler(self, exponent: Node) -> bool:
        """Beside the entries e_i, a bare e^{-z_i} is still the exponential."""
        own = self.scope.find("e")
        if own is None or exponent.bare().kind == "number" or not getattr(own.value, "dims", ()):
            return own is None
        return bool(own.family or free_letters(self.array(exponent)))

    def _refuse_doubtful_sum(self, node: Node, a: Expr, b: Expr) -> None:
        left, right = node.args
        for one, whole, written in ((a, b, right), (b, a, left)):
            if whole.dims and not one.dims and free_letters(one) and not free_letters(whole):
                if written.bare().kind == "name":
                    name = self.source[written.span]
                    raise Misfit(
                        f"{name} is a whole array, added to one entry: give it an index",
                        written.span,
                    )
        if not b.dims and not any(x.kind == "derivative" for x in right.walk()):
            for x in left.walk():
                if x.kind == "derivative" and x.args[0].kind not in ("name", "group"):
                    if x.args[0].span[1] == left.span[1]:
                        raise BadInput(UNDER, right.span)
        for side, other in ((left, b), (right, a)):
            if (side.kind, side.value) == ("name", "1") and c.is_square(other):
                raise BadInput("this is the identity or all ones: write I, or a plain 1", side.span)

    def _refuse_shift(self, node: Node) -> None:
        """Under an inverse or a determinant, A + λ often stands for A + λI."""
        terms = [node.bare()]
        for term in terms:
            terms += term.args if term.kind == "binary" and term.value in ("+", "-") else ()
        whole, *parts = (self.holes.get(x, self.seen.get(x)) for x in terms)
        for term, x in zip(terms[1:], parts, strict=True):
            if isinstance(whole, Expr) and c.is_square(whole) and x is not None and not x.dims:
                advice = r"multiply it by I, or by \mathbf{1}\mathbf{1}^\top"
                raise BadInput(
                    f"this is added to the diagonal or to each entry: {advice}", term.span
                )

    def _of_square(self, name: str, node: Node) -> Expr:
        x = self.array(node)
        self._refuse_shift(node)
        return c.of_square(name, x)

    def _product(self, node: Node) -> Expr:
        """Left to right, but in A x^T y the scalar x^T y is formed first."""
        links = [node]
        while (
            (left := links[-1].args[0]).kind == "binary"
            and left.value in PRODUCTS
            and left not in self.holes
            and not is_indicator(*left.args)
        ):
            links.append(left)
        product, waiting, dotted = self.array(links[-1].args[0]), None, False
        first = links[-1].args[0]
        is_entrywise = first.value == "*" and all(
            getattr(self.seen.get(x), "dims", ()) == product.dims != () for x in first.args
        )
        for link in reversed(links):
            if not waiting and (pulled := self._chained(product, link.args[1])) is not None:
                product = self.seen[link] = pulled
                continue
            factor = self.array(link.args[1])
            if is_entrywise and factor.dims:  # A * B C is (A * B) C or A * (B C)
                raise BadInput(r"say how far this * reaches: add brackets", first.span)
            if (link.value, link.args[1].value) == (" ", 1) and product.dims:
                raise Refused(r"this 1 is a number or a vector: drop it, or write \mathbf{1}")
            dotted |= link.value == "·" and product.ndim == 1
            if dotted and factor.dims:  # x · A y is a dot product, and x · yᵀ an outer one
                product, dotted = product if factor.dims[0] == 1 else c.transposed(product), False
            try:
                product = self.general(c.times(product, factor))
            except ShapeError as error:
                is_alike = product.dims == factor.dims and not self.is_link
                misfit = self.misfit(link.args, ALIKE if is_alike else error.reason, link)
                if waiting or factor.dims[0] != 1:
                    raise waiting[1] if waiting else misfit from None
                waiting, product = (product, misfit), factor
            if waiting and not product.dims:
                product, waiting = waiting[0] * product, None
            self.seen[link] = product
        if waiting:
            raise waiting[1]
        return product

    def _chained(self, upstream: Expr, factor: Node) -> Expr | None:
        """In ∂L/∂z ∂z/∂W, a Jacobian with more than two axes is summed over those of z."""
        if not self.is_link or factor in self.holes or factor.bare().kind != "derivative":
            return None
        value = derivatives.pulled_back(self, upstream, factor.bare())
        if value is not None:
            self.derivatives[Derivative(value, self.source[factor.span], None, True)] = None
        return value

    def builtin(self, node: Node) -> Any:
        name, inner = node.value, node.args[0]
        if name == "log" and inner.kind == "call" and inner not in self.holes:
            if inner.value == "bars" and inner.args[0].value == "det":
                inner = inner.args[0]
            if inner.value == "det" and (node.loose or inner is not node.args[0]):
                return self._of_square("logdet", inner.args[0])
            if inner.value == "bars" and c.is_square(self.array(inner.args[0])):
                return self._of_square("logdet", inner.args[0])
        x, *rest = map(self.array, node.args)
        if name in ("max", "min", "maximum", "minimum") and rest:
            return c.entrywise(name[:3] + "imum", x, *rest)
        if name in ("where", "polygamma"):
            return c.entrywise(name, x, *rest)
        if name == "inner":
            if x.dims != rest[0].dims:
                raise c.misfit("an inner product is of two arrays of one shape")
            return c.entrywise("multiply", x, *rest).sum()
        if rest:
            raise TypeError("one argument")
        if name == "∑" and (total := self.implied_sum(x)) is not None:
            return total
        if name == "^+":
            if c.is_matrix(x):
                raise Refused(PLUS_ABOVE)
            name = "relu"
        if name in BY_FORMULA:
            return BY_FORMULA[name](x)
        if name == "∑" and not x.dims:
            raise Refused("this sums a scalar. If it holds |A| of each entry, write abs(A)")
        if name == "bars" and c.is_square(x):
            if x.domain != "spd":
                raise Refused(r"|A| is ambiguous for a square matrix: write \det(A) or abs(A)")
            name = "det"
        if name.startswith("norm "):
            return _norm(x, name[5:])
        if name[:3] in ("col", "row", "all"):
            return c.along(name[3:], x, {"col": 0, "row": 1, "all": None}[name[:3]])
        if name == "softmax" and not x.dims and (ranges := natural_ranges(x)):
            if ranges[1:]:
                example = r"\frac{e^{z_{ij}}}{\sum_k e^{z_{ik}}}"
                raise Refused(f"say along which index it runs: write it out, as {example}")
            whole = c.along(name, closed(x, ranges), None)  # softmax(z_i) is entry i of softmax(z)
            return entry(whole, [counter(ranges[0].letter)], [ranges[0].first])
        if name == "softmax" and c.is_matrix(x):
            raise Refused("say which way it runs: colsoftmax (each column sums to 1) or rowsoftmax")
        if name in (*REDUCING, "∑"):
            return c.along(name.replace("∑", "sum"), x, None)
        if name in MARKED and c.is_square(x):
            raise Refused(OF_A_MATRIX.format(name, MARKED[name]))
        name = name.removesuffix("∘")
        if name in ("det", "logdet", "inv"):
            self._refuse_shift(node.args[0])
        if name in ("det", "logdet", "trace", "inv"):
            return c.of_square(name, x)
        return c.diagonal(x) if name == "diag" else c.entrywise(name.replace("bars", "abs"), x)


def _onehot(x: Expr) -> Expr:
    """A row for each label, or a column for just one."""
    if not (labels := as_labels(x)):
        raise Refused("onehot is for labels, declared as in 'y: m labels K'")
    return ops.ONEHOT(labels[0], shape=(labels[1],))


def _gamma(x: Expr) -> Expr:
    if sign_of(x) < POSITIVE:
        raise Refused("Γ is read for positive numbers: declare what is in it as positive")
    return ops.EXP(c.entrywise("gammaln", x))


BY_FORMULA: dict[str, Callable[[Expr], Expr]] = {
    "onehot": _onehot,
    "gamma": _gamma,
    "factorial": lambda x: _gamma(x + 1),
    "tan": lambda x: ops.SIN(x) / ops.COS(x),
    "sec": lambda x: 1 / ops.COS(x),
    "sinh": lambda x: (ops.EXP(x) - ops.EXP(-x)) / 2,
    "cosh": lambda x: (ops.EXP(x) + ops.EXP(-x)) / 2,
    "sech": lambda x: 2 / (ops.EXP(x) + ops.EXP(-x)),
}


def _norm(x: Expr, kind: str) -> Expr:
    if kind.lower() in ("f", "fro") or (kind == "2" and not c.is_matrix(x)):
        return norm(x)
    if c.is_matrix(x) or kind not in ("1", r"\infty", "∞"):
        advice = r"for the entries, write \|A\|_F or \sum abs(A)"
        raise Refused(f"the norms read are _1, _2 and _\\infty of a vector and _F; {advice}")
    return f.sum(abs(x)) if kind == "1" else f.max(abs(x))
