"""A check leaves the user's process as it found it, whatever other threads do meanwhile."""

import importlib
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg

VECTOR = {"wrt": "x", "shapes": {"x": "n"}}


def test_checks_in_several_threads():
    def check(factor):
        return mg.check_function(lambda x: (x @ x, factor * x), **VECTOR).verdict

    check(3)
    before = sys.stdout, list(warnings.filters), sys.unraisablehook
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(check, [2, 3] * 3)) == ["tested", "wrong"] * 3
    assert (sys.stdout, list(warnings.filters), sys.unraisablehook) == before


def test_what_another_thread_appends_and_prints_is_kept(capsys):
    log, calls = ["first"], iter(range(10**6))

    def other(n):
        log.append(n)
        print(n)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()

        def f(x):
            log.append("the code's")
            print("the code's")
            if (n := next(calls)) % 10 == 0:
                pool.submit(other, n).result()
            return x @ x, 2 * x

        assert mg.check_function(f, **VECTOR)
    expected = list(range(0, next(calls), 10))
    assert log == ["first", *expected] and capsys.readouterr().out.split() == [*map(str, expected)]


def test_a_list_that_the_code_adds_to_is_put_back_while_other_threads_run():
    class Net:
        def __init__(self):
            self.losses = []

        def loss(self, x):
            self.losses += [x @ x]
            return sum(self.losses), 2 * x

    net, done = Net(), threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    assert mg.check_function(net.loss, **VECTOR) and not net.losses
    done.set()


@pytest.mark.parametrize(("folder", "name"), [("my-packages", "cost"), ("plain", "sched")])
def test_whose_code_it_is_does_not_depend_on_its_name(folder, name, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / f"{name}.py").write_text("def f(x):\n    return x @ x, -2 * x\n")
    monkeypatch.syspath_prepend(tmp_path / folder)
    monkeypatch.delitem(sys.modules, name, raising=False)
    result = mg.check_function(importlib.import_module(name).f, **VECTOR)
    del sys.modules[name]
    assert result.repair == "return x @ x, 2 * x"


def test_an_error_that_no_edit_mends_comes_through():
    with pytest.raises(KeyError):
        mg.check_function(lambda x: x @ x, lambda x: {}["g"], **VECTOR)
    with pytest.raises(ValueError, match="mismatch"):
        mg.check_function(lambda x: (np.sum(x @ x[1:]), 2 * x), **VECTOR)
