"""Input past a limit is refused, and long runs of one sign are read in one pass."""

import pytest
from helpers import holds, run

LATEX = "notation: latex\nx: scalar\n"
MARKED = "<!-- minigraph: x: n -->\n"
RIGHT = "\n$$ f = x^\\top x $$\n$$ \\nabla_x f = 2 x $$\n"
CASES = r" \\ ".join(f"{i} x & x < {i}" for i in range(31))
SLOPES = "".join(f"F{i + 1} = dF{i}/dx\n" for i in range(30))
REFUSED = {
    "size.mg": ("x: " + "*".join(["(a+b+c+d+e+f)"] * 30), "a size is"),
    "cases.mg": (rf"{LATEX}E = \begin{{cases}} {CASES} \end{{cases}}", "at most 30 cases"),
    "chain.mg": (f"{LATEX}E" + " = x" * 201, "at most 200 equals signs"),
    "braces.mg": (LATEX + r"\newcommand{\a}{" * 30, "never closed"),
    "open.md": (MARKED + r"\[ x = " * 5001, "over 5,000 equations"),
    "book.md": (MARKED + "$$ x $$\n" * 5001, "over 5,000 equations"),
}
READ = {
    "tildes.md": MARKED + RIGHT.replace("2 x", "2" + "~" * 60 + "x"),
    "blanks.md": MARKED + RIGHT.replace("2 x", "2" + " " * 100_000 + "x"),
    "brackets.md": MARKED + r"\[ " * 50_000 + RIGHT,
    "comments.md": "<!-- " * 50_000 + MARKED + RIGHT,
    "citation.md": MARKED + r"In \[1] we saw that x = 0." + RIGHT,
    "fence.md": MARKED + RIGHT + "```\nprint(x)\n",
    "code.md": MARKED + "```x``` is code in a sentence" + RIGHT,
}
WRONG = r"\nabla_x f = 3 x"
TEX = "% minigraph: x: n" + RIGHT
OPEN = {
    "fence.md": MARKED + RIGHT + f"```python\nprint(x)\n\n$$ {WRONG} $$\n",
    "dollars.md": MARKED + RIGHT + f"$$ {WRONG}\n",
    "bracket.md": MARKED + RIGHT + f"\\[ {WRONG} ]\n",
    "math.md": MARKED + RIGHT + f"```math\n{WRONG}\n",
    "verbatim.tex": TEX + f"\n\\begin{{verbatim}}\n\\[ {WRONG} \\]\n",
    "align.tex": TEX + f"\n\\begin{{align}}\n{WRONG}\n\\end{{aligned}}\n",
}


def checked(path, text):
    path.write_text(text, encoding="utf-8")
    return run("check", str(path))


@pytest.mark.parametrize("name", REFUSED)
def test_input_past_a_limit_is_refused(name, tmp_path):
    text, cause = REFUSED[name]
    done = checked(tmp_path / name, text)
    assert done.exit_code == 2 and cause in done.stderr


@pytest.mark.slow
def test_derivatives_of_derivatives_end(tmp_path):
    done = checked(tmp_path / "a.mg", "x: scalar\nF0 = tanh(exp(x) * sin(x))\n" + SLOPES)
    assert done.exit_code == 2 and "over 30,000 operations" in done.stderr


@pytest.mark.parametrize("name", READ)
def test_what_is_long_or_left_open_hides_no_claim(name, tmp_path):
    done = checked(tmp_path / name, READ[name])
    assert done.exit_code == 0 and "is proved" in done.stdout


@pytest.mark.parametrize("name", OPEN)
def test_what_is_left_open_over_a_claim_is_reported(name, tmp_path):
    done = checked(tmp_path / name, OPEN[name])
    assert done.exit_code == 2 and "is proved" in done.stdout
    assert f"{name}:5" in done.stderr and "never closed" in done.stderr


def test_a_large_size_does_not_upset_the_search_for_a_repair(tmp_path):
    text = "notation: numpy\nz: k\ng: 900000\nF = g @ softmax(z, axis=0)\n"
    done = checked(
        tmp_path / "a.mg", text + "dF/dz = g * softmax(z, axis=0) * (1 - softmax(z, axis=0))"
    )
    assert done.exit_code == 1 and "along an axis of 900000" in done.stdout


@pytest.mark.parametrize("steps", [range(1, 65), range(60, 70)])
def test_a_sum_with_no_limits_has_every_step(steps):
    first, last = steps[0], steps[-1]
    lines = [f"notation: latex // x_t: scalar for t = {first}..{last}"]
    lines += [
        f"w: scalar; h_{{{first - 1}}}: scalar // h_t = h_{{t-1}} + w x_t for t = {first}..{last}"
    ]
    terms = " + ".join(f"{last - t + 1} x_{{{t}}}" for t in steps)
    assert holds(" // ".join([*lines, r"E = \sum_t h_t // \frac{dE}{dw} = " + terms]))
