"""The state of a derivation while its statements run: what each name means, and the claims."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, NamedTuple

from ..engine.functions import as_size, dim, graph
from ..engine.graph import Dim, Expr
from ..engine.shapes import SYMMETRIC, Refused
from ..engine.sizes import Size
from ..formulas.indices.places import Range
from ..formulas.read.latex import LatexMeaning
from ..formulas.read.matlab import MatlabMeaning
from ..formulas.read.meaning import Meaning
from ..formulas.read.numpy import NumPyMeaning
from ..formulas.read.parse import parse
from ..formulas.read.scope import Binding, DerivativeSymbol, Scope
from ..formulas.read.spelling import HEAD, identifier
from ..formulas.read.syntax import BadInput, Misfit, Missing, Node, Source, Span
from ..formulas.write import names
from ..verify.verdict import Shared
from .statements import Statement, cleaned, declared_notation, statements

ADD_AT = re.compile(r"(?:\w+\.)?add\.at(?=\(\s*(?P<target>\w+))")
MEANINGS: dict[str, type[Meaning]] = {
    "numpy": NumPyMeaning,
    "matlab": MatlabMeaning,
    "latex": LatexMeaning,
}


LARGEST_SIZE = 10**9
BLOCK_END = "\x1e"  # after each equation of a document
Lengths = tuple[tuple[str, int], ...]  # a number for each size that is unrolled


@dataclass(frozen=True, eq=False)
class Question:
    """What a text answers, when it doesn't set its own problem: a teacher's file, or a graph."""

    bindings: tuple[Binding, ...]
    asked: tuple[Expr, Expr] | None = None  # the objective and variable that a bare formula is for
    scope: Scope | None = None  # of a teacher's file
    text: str = ""  # of that file
    lengths: Lengths = ()  # at which it was unrolled
    at: "Callable[[Lengths], Question] | None" = None  # the same question at other lengths


@dataclass(frozen=True)
class Reading:
    """One of the ways in which the same text is read."""

    ideal: bool = False  # each claim's name has its true value
    sizes: Lengths = ()
    layout: str | None = None  # in place of the file's own
    calligraphic: str = ""  # the letters that are a name of their own in \mathcal


class TellApart(Exception):
    """The file must be read again, with a letter in \\mathcal as a name of its own."""

    def __init__(self, letter: str) -> None:
        self.letter = letter


AS_WRITTEN = Reading()


class Clause(NamedTuple):
    """What a statement's `for` says."""

    ranges: Mapping[str, Range] = {}
    conditions: tuple[Node, ...] = ()
    is_written: bool = False  # it gave the range of an index that is now unrolled


@dataclass(frozen=True, eq=False)
class Claim:
    """One equation to check. `written` is its right-hand side.

    With indices, each side is an array that has an axis for each of `written.ranges`.
    """

    line: int
    subject: str
    true: Expr
    written: Binding
    objective: Expr | None = None  # of a gradient, or of the gradient that a chain began with
    wrt: Expr | None = None  # if the chain began with the whole of that gradient
    after: "Claim | None" = None  # the link before it in a chain, which `true` then is as written
    left: Binding | None = None  # what the chain began with
    variable: Expr | None = None  # of any derivative that it began with
    ranges: tuple[Range, ...] = ()  # of the left side's indices, under this link's letters
    conditions: tuple[Node, ...] = ()

    @property
    def symmetric(self) -> bool:
        x = self.variable
        return x is not None and x.domain in SYMMETRIC and self.true.dims == x.dims

    @property
    def numbers(self) -> dict[str, int]:
        """The indices that are unrolled here. One line is then several claims."""
        return self.written.scope.numbers if self.written.scope else {}


class Sheet:
    def __init__(
        self,
        source: Source,
        notation: str,
        question: Question | None = None,
        reading: Reading = AS_WRITTEN,
    ) -> None:
        self.source, self.notation, self.question = source, notation, question
        self.reading = reading
        self.unread: list[BadInput] = []  # a document's equations that cannot be read
        self.text, self.statements = "", list[Statement]()
        for block in source.text.split(BLOCK_END) if source.is_document else [source.text]:
            start = len(self.text)
            self.text += self.plain(block) + "\n"
            with self.tolerant():
                self.statements += statements(self.text, notation, (start, start + len(block)))
        prefixed = re.findall(r"\b(?:np|numpy|jnp)\.(\w+)", self.text)
        self.scope = Scope(notation, prefixed=frozenset(prefixed), layout=self._layout())
        if notation == "latex" and not (source.is_document or declared_notation(source.text)):
            has_commands = re.search(r"\\[A-Za-z]{2}", self.text)
            self.scope = replace(self.scope, may_be_code=not has_commands)
        self.claims: list[Claim] = []
        self.shared = Shared()
        self.defined: list[Binding] = []
        self.pending: dict[str, Binding] = {}  # names given to a derivative, with no formula yet
        self.partials: set[DerivativeSymbol] = set()  # all that some statement reads as partial
        self.taken: set[Any] = set()  # the names in the graph
        self.stand_ins: dict[str, str] = {}  # what each unspecified function is in numbers
        self.clause = Clause()  # of the statement that is being run
        self.may_wait = False  # that statement is to be run again once a missing member is there
        self._spellings: dict[Any, str] = {}
        self._left: Counter[Any] = Counter()  # assignments still to come, by name
        for statement in self.statements:
            target = self[statement.parts[0]]
            target = re.sub(r"\[.*", "", target) if notation == "numpy" else target
            if added := ADD_AT.match(self[statement.span]):
                self._left[self.scope.key(added["target"])] += 1
            if (
                statement.signs
                and statement.signs[0] != "=="
                and (name := identifier(target, notation))
            ):
                self._left[self.scope.key(name)] += 1
        if question:
            self._take(question)

    def plain(self, text: str) -> str:
        text = cleaned(text, self.notation)
        for letter in self.reading.calligraphic:
            text = re.sub(rf"\\mathcal(?=\s*\{{?{letter})", r"\\calfont", text)
        return text

    def _layout(self) -> str:
        """A file's line holds for all of it, and a document's from where it stands."""
        if self.reading.layout is not None or self.source.is_document:
            return self.reading.layout or ""
        line = re.search(r"\blayout\s*:\s*(numerator|denominator)\b", self.text)
        return line[1] if line else ""

    def _take(self, question: Question) -> None:
        for binding in question.bindings:
            self.scope = self.scope.having(binding)
            own = getattr(binding.value, "name", "")
            self.taken |= {self.scope.key(name) for name in (binding.name, own) if name}
        if asked := question.scope:
            known = (pair for pair in asked.phrases if self.scope.find(pair[1]) or "#" in pair[1])
            layout = self.scope.layout or asked.layout
            self.scope = replace(self.scope, phrases=(*known,), layout=layout)
        self.scope = replace(self.scope, question=self.scope)

    @contextmanager
    def tolerant(self) -> Iterator[None]:
        """A document goes on after an equation that cannot be read."""
        try:
            yield
        except BadInput as error:
            if not self.source.is_document:
                raise
            error.source = self.source
            self.unread.append(error)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A statement that fails half way leaves nothing behind."""
        before = {name: copy(getattr(self, name)) for name in ("pending", "taken", "_left")}
        scope, claims, defined = self.scope, len(self.claims), len(self.defined)
        try:
            yield
        except Exception:
            vars(self).update(before, scope=scope)
            del self.claims[claims:], self.defined[defined:]
            raise

    def __getitem__(self, span: Span) -> str:
        return self.text[span[0] : span[1]]

    def name_at(self, span: Span) -> str | None:
        name = identifier(self[span], self.notation)
        return name and (name if self.scope.find(name) else self.scope.resolved(name))

    def unused(self, name: str) -> str:
        """A name for what has none of its own, which no line of the file can mean."""
        taken = {self.scope.key(word) for word in re.findall(r"\w+", self.text)}
        taken |= {*self.scope.bindings, *self._left}
        tries = chain(
            [name], (f"{name.partition('_')[0]}_{letter}" for letter in "oabcdefgpqrsuvw")
        )
        fresh = (name for name in chain(tries, (f"{name}_o{i}" for i in count(1))))
        return next(x for x in fresh if self.scope.key(x) not in taken)

    def introduce(self, name: str, span: Span) -> None:
        """Fonts don't tell names apart here. They do in books, where 𝐲 is no new value of y."""
        is_whole = name == identifier(self[span], self.notation)  # it has no indices
        head = None if is_whole else HEAD.match(self.source.text, *span)
        written = re.sub(r"[\s{}]", "", head[0] if head else self.source[span])
        if head and name != identifier(head[0], self.notation):
            return
        old = self.scope.find(name)
        size = old and old.kind == "size" and not self.question and names.latex(old.name)
        first = self._spellings.setdefault(self.scope.key(name), size or written)
        if self.notation == "latex" and first != written:
            if (letter := min(first, written, key=len)) not in self.reading.calligraphic:
                if len(letter) == 1 and r"\mathcal" + letter in (first, written):
                    raise TellApart(letter)
            advice = "rename one of them, or write them alike if they are the same"
            raise BadInput(f"{self.source[span]} and {first} are one name here: {advice}", span)

    def parse(self, span: Span, head: bool = False) -> Node:
        return parse(self.text, span, self.scope, head)

    def meaning(self, scope: Scope | None = None) -> Meaning:
        return MEANINGS[self.notation](self.source, scope or self.scope)

    def fresh(self, name: str, last: bool = False) -> str:
        """The name in the graph. The last version of a name keeps it, and others are numbered."""
        key = self.scope.key
        self._left[key(name)] -= not last
        if key(name) in self.taken or (self._left[key(name)] > 0 and not last):
            base, mark, high = name.partition("^")
            tries = (f"{base}{'' if '_' in base else '_'}{i}{mark}{high}" for i in count(1))
            name = next(n for n in tries if key(n) not in self.taken and key(n) not in self._left)
        self.taken.add(key(name))
        return name

    def size(self, name: str, span: Span) -> Size:
        """The size of that name. The first mention declares it."""
        name = name if self.scope.find(name) else self.scope.resolved(name)
        if not (old := self.scope.find(name)):
            own = self.fresh(name, last=True)
            old = self.bind(Binding(name, "size", dim(dict(self.reading.sizes).get(own, own))))
        try:
            size = as_size(old.value)
        except Refused:
            if self._spellings.get(self.scope.key(name)) == r"\mathcal" + name:
                if name not in self.reading.calligraphic:
                    raise TellApart(name) from None
            raise BadInput(
                f"{name} is already a {old.kind}, so it cannot be a size", span
            ) from None
        if isinstance(size, int) and not 0 < size <= LARGEST_SIZE:
            raise BadInput(f"a size is from 1 to {LARGEST_SIZE:,}, and {name} is not", span)
        return size

    def bind(self, binding: Binding) -> Binding:
        binding = replace(binding, earlier=self.scope.find(binding.name))
        self.scope = self.scope.having(binding)
        self.defined.append(binding)
        return binding

    def formula(
        self,
        name: str,
        tree: Node,
        text: Span,
        like: Expr | None = None,
        scope: Scope | None = None,
    ) -> Binding:
        """A step that is not bound yet. Sizes left out are chosen to give the shape of `like`."""
        scope = scope or self.scope
        meaning = self.meaning(scope)
        meaning.is_link = like is not None

        def fits(x: Any) -> bool:
            if like is None or not isinstance(x, Expr):
                return like is None
            lead = len(meaning.ranges)
            return meaning.leaving(x, like.dims).dims[lead:] == like.dims[lead:]

        try:
            value = meaning.formula(tree, fits)
            if isinstance(meaning, LatexMeaning) and isinstance(value, Expr):
                meaning.refuse_free(value, tree)
        except Misfit as misfit:
            if isinstance(misfit, Missing) and self.may_wait:
                raise
            value = misfit
        value = graph(value) if type(value) in (int, float) else value
        value = value if like is None else meaning.whole(value)
        step = Binding(name, "step", value, tree, scope, text, trap=meaning.trap)
        step = replace(step, derivatives=tuple(meaning.derivatives), members=tuple(meaning.members))
        step = replace(step, ranges=meaning.ranges, letters=(*meaning.ranges, *meaning.letters))
        if isinstance(value, tuple | Expr):
            return replace(step, memory=meaning.memory(tree, scope))
        return step

    def define(self, binding: Binding) -> Binding:
        name, value = self.fresh(binding.name), binding.value
        if isinstance(value, Expr) and not isinstance(value, Dim):
            value = value.named(name)
        return self.bind(replace(binding, value=value))
