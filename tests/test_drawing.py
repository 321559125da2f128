from xml.etree import ElementTree

import pygraphviz
import pytest
from generate import cases
from hypothesis import given, settings

import minigraph as mg

W, x = mg.var("W", "k", "n"), mg.var("x", "n")
h = (W @ x).named("h")
r = (W.T @ h - x).named("r")
F = mg.sumsq(r)
AWKWARD = ["end\\", "<a> <b>", "a->b", "\\nabla", "</script>", "权重", '"&amp;', "\\N", "{{7*7}}"]


def texts(svg, tag):
    return [e.text for e in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}" + tag)]


def test_each_card_has_its_formula_shape_and_delta():
    titles = texts(mg.draw(F, wrt=W).svg(), "title")
    assert "h = Wx\nk\nδ_h = 2Wr" in titles
    assert "W\nk × n\n∇_W F = δ_h xᵀ + hδ_rᵀ\n= 2Wrxᵀ + 2hrᵀ" in titles
    assert "x\nn" in titles


def test_shares_are_seen_to_add():
    assert mg.draw(F, wrt=W).svg().count('class="plus"') == 1
    assert mg.draw(F).svg().count('class="plus"') == 2
    assert 'class="backward"' not in mg.draw(F, backward=False).svg()


@pytest.mark.parametrize(
    ("ending", "start"), [("svg", b"<svg"), ("PNG", b"\x89PNG"), ("dot", b"digraph")]
)
def test_formats_need_no_system_dot(ending, start, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    mg.draw(F, tmp_path / f"ica.{ending}")
    assert (tmp_path / f"ica.{ending}").read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", AWKWARD)
def test_names_are_drawn_as_typed(name):
    drawing = mg.draw(mg.sumsq(mg.var(name, "n")))
    assert name in texts(drawing.svg(), "text")
    assert drawing.png().startswith(b"\x89PNG")
    rendered = pygraphviz.AGraph(string=drawing.dot()).draw(format="svg", prog="dot")
    assert name in texts(rendered, "text")


def test_what_cannot_be_drawn_is_refused(tmp_path):
    with pytest.raises(ValueError, match="must end in"):
        mg.draw(F, tmp_path / "ica.gif")
    deep = x
    for _ in range(200):
        deep = mg.tanh(deep)
    with pytest.raises(ValueError, match="limit is 80"):
        mg.draw(deep)


@settings(max_examples=12)
@given(cases(scalar=False, depth=2))
def test_cards_never_overlap(case):
    scene = mg.draw(case.graph).scene
    boxes = [
        (c["x"] - c["width"] / 2, c["x"] + c["width"] / 2, c["y"] + c["top"], c["y"] + c["bottom"])
        for c in scene["cards"]
    ]
    for i, a in enumerate(boxes):
        assert 0 <= a[0] + scene["origin"][0] < a[1] + scene["origin"][0] <= scene["width"]
        assert all(a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2] for b in boxes[:i])
