"""The signs, functions and constants of LaTeX and Unicode maths, and some that are refused."""

import re

from ...engine.ops import ELEMENTWISE

REDUCING = ("sum", "prod", "sumsq", "mean", "max", "min", "logsumexp", "norm", "softmax")
FUNCTIONS = {
    *(name for name, op in ELEMENTWISE.items() if str(op.notation).startswith(name)),
    *(side + name for side in ("", "row", "col") for name in REDUCING),
    *"allsoftmax det logdet trace diag inv where onehot sinh cosh sech tan sec".split(),
}
SYNONYMS = {"ln": "log", "tr": "trace", "sgn": "sign", "sigma": "sigmoid", "logistic": "sigmoid"}
BEFORE_A_BRACKET = {"Gamma": "gamma", "psi": "digamma", "Psi": "digamma"}
DOTS = r"(?:\.\.\.?|[…⋯⋮⋱]|\\[lcvd]?dots[bc]?(?![A-Za-z]))"
CASES, CELL = "\ue000", "\ue001"  # what is left of \begin{cases}, and of & in a table
OVER = {"∑": "sum", "Σ": "sum", r"\Sigma": "sum", r"\sum": "sum", "∏": "prod", r"\prod": "prod"}
OVER |= {r"\max": "max", r"\min": "min"}
CONVOLUTION = (
    r"a convolution or correlation is not read: write its sum, as in y_i = \sum_a k_a x_{i+a-1}"
)
PLUS_ABOVE = (
    r"^+ is a pseudo-inverse or a positive part: write (A^\top A)^{-1} A^\top, or \max(A, 0)"
)
ARROW = r"\\(?:leftarrow|gets)(?![A-Za-z])|←"
UPDATE = "an update is no claim: state the gradient that it uses"
NOT_READ = {
    r"\\(?:star|circledast)(?![A-Za-z])|[⋆★⊛]": CONVOLUTION,
    r"\\because|∵": "the next row may go on from this reason: move it to the end of the row above",
    r"\\otimes|⊗": "the Kronecker product is not read: write one entry, with indices",
    r"\\\w+\{vec\}|vec(?=\()": "vec is not read: write one entry, with indices",
    r"\\mathcal\s*\{?N\}?(?=\s*\()": r"a density is not built in: define N(x \mid \mu, S) first",
    r"\\(?:mathrm|text)\{d\}|d(?=[A-Z\\(])": "differentials are not read: claim the derivative",
    r"\\approx|≈|\\simeq|\\propto|∝": "only equations are checked: write = if it is meant exactly",
    ARROW: UPDATE,
    r"(?:\\\w+\s*\{?|\\)?arg[\s\\,]*m(?:in|ax)": "an argmin is not read: write F = ... alone",
    r"\\(?:over|choose)(?![A-Za-z])": r"this is not read: write a fraction as \frac{a}{b}",
    r"\\[bx]?cancel": "what is struck out is not read: delete it",
    r"\.\s*\*": r"write an entrywise product as \odot",
    r"\.": r"this dot is not read: write a product with \cdot or \odot",
    r"\\int|∫|\\lim|\\mathbb\s*\{?E": "integrals, limits and expectations are not read: use a sum",
}
CONSTANTS = ("I", "e", "pi")

TOKENS = [
    (re.compile(pattern + r"(?:(?<![A-Za-z])|(?![A-Za-z]))"), kind, value)
    for pattern, kind, value in [
        (r"\+", "PLUS", "+"),
        ("-", "MINUS", "-"),
        (r"(?:[⊙∘∙]|\\odot|\\circ|\\bullet)", "ODOT", "⊙"),
        (r"(?:⊘|\\oslash)", "ODOT", "⊘"),
        (r"(?:·|\\cdot)", "TIMES", "·"),
        (r"(?:×|\\times)", "TIMES", "×"),
        (r"(?:\*|\\ast)", "TIMES", "*"),
        (r"/(?=\s*(?:∂|\\partial))", "PER", "/"),
        ("/", "TIMES", "/"),
        (r"\[", "OPEN", "["),
        (r"(?:\(|\\\{)", "OPEN", "("),
        (r"(?:[)\]]|\\\})", "CLOSE", ""),
        (r"\{", "LBRACE", ""),
        (r"\}", "RBRACE", ""),
        (r"(?:,|\\mid)", "COMMA", ","),
        (";", "COMMA", ";"),
        (CELL, "COMMA", "&"),
        (CASES, "CASES", ""),
        ("!", "FACTORIAL", ""),
        (DOTS, "DOTS", ""),
        (r"\\[cdt]?frac", "FRAC", ""),
        (r"(?:√|\\sqrt)", "ROOT", ("sqrt", 0)),
        (r"(?:∂|\\partial)(?=_)", "NABLA", ""),
        (r"(?:∂|\\partial)(?:\s*\^\s*(?:2|\{2\})|²)", "PARTIAL2", 2),
        (r"(?:∂|\\partial)", "PARTIAL", 1),
        (r"(?:[∑∏]|\\sum|\\prod|(?:\\max|\\min)(?=\s*_))", "SUM", ""),
        (r"(?:∇|\\nabla)", "NABLA", ""),
        (r"(?:‖|\|\||\\\||\\[lr]?Vert)", "BAR", "norm"),
        (r"(?:\||\\[lr]?vert)", "BAR", "bars"),
        (r"(?:⟨|⟩|\\[lr]angle)", "BAR", "inner"),
        ("½", "NUMBER", "1/2"),
        (r"(?:∞|\\infty)", "NUMBER", "inf"),
    ]
]


def built_in(name: str) -> str | None:
    """The usual name of a constant or function, if this is one of its spellings."""
    if re.fullmatch(r"[I10](_[-+()\w×\\]+)?", name) or name in CONSTANTS:
        return name
    word = name.lstrip("\\").replace("log_", "log").lower()
    word = SYNONYMS.get(word, word)
    return word if word in FUNCTIONS and name != "Sigma" else None
