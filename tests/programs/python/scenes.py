"""Uses the package as people do, and checks the results. Usage: scenes.py SCENE MODULE"""

import ctypes
import html.parser
import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

SCENE, MODULE = sys.argv[1:]
warnings.simplefilter("error", RuntimeWarning)


def started():
    module = ctypes.CDLL(MODULE)
    module.start()
    return module


def lightning():
    """PennyLane's extension module, without the seconds that PennyLane takes to import."""
    return importlib.import_module("pennylane_lightning.lightning_kokkos_ops").StateVectorC128(4)


def calls(profile):
    """The calls by path of labels, without Kokkos's own kernels."""
    paths, found = {}, {}
    for row in profile.rows("tree"):
        paths[row["id"]] = (*paths[row["parent"]], row["label"]) if row["depth"] else ()
        if row["kind"] in ["region", "parallel_for"] and not row["label"].startswith("Kokkos::"):
            found["/".join(paths[row["id"]])] = row["calls"]
    return found


@contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def saved():
    return sorted(Path().rglob("profile*.json"))


def blocks():
    import kroof

    @kroof.region("step")
    def step(depth):
        module.axpy(b"axpy", 1000, 2)
        return step(depth - 1) if depth else "done"

    with kroof.profile("wall_clock") as first, kroof.region("setup"):
        module = started()
        module.axpy(b"axpy", 1000, 3)
    step(0)
    time.sleep(0.1)
    with kroof.region("begun outside"):
        start = time.perf_counter()
        with kroof.profile("wall_clock") as second:
            assert step(1) == "done"
            with raises(kroof.Error, "after the `with` block"):
                second.rows("tree")
        seconds = time.perf_counter() - start
    with kroof.profile(["wall_clock", "memory"], output="-odd place", flat=True) as third:
        step(0)
        module.finish()

    assert calls(first) == {"setup": 1, "setup/axpy": 3}
    assert calls(second) == {"step": 1, "step/axpy": 2, "step/step": 1, "step/step/axpy": 2}
    assert calls(third) == {"step": 1, "axpy": 2}
    assert 0 < second.rows("tree")[0]["wall_time.total"] <= seconds
    for it in first, second, third:
        assert it.data["complete"] and not it.data.get("warnings"), it.data["warnings"]
        assert not it.data["metadata"].get("seconds_before")
    assert len(saved()) == 3
    assert calls(kroof.load("-odd place")) == calls(third)
    assert calls(kroof.load()) == calls(second)
    assert "setup" in str(first) and "<img" not in first._repr_html_()

    sys.modules["pandas"] = None
    with raises(ImportError, 'rows("tree")'):
        _ = first.tree
    with raises(kroof.Error, "absent"):
        kroof.load("absent")
    assert len(kroof.diff([first, second], third).rows()) > 0


def mishaps():
    import kroof

    module = started()
    for kind, mishap in [
        (ZeroDivisionError, lambda: 1 / 0),
        (KeyboardInterrupt, lambda: signal.raise_signal(signal.SIGINT)),
    ]:
        with raises(kind), kroof.profile("wall_clock") as kept, kroof.region("work"):
            module.axpy(b"axpy", 1000, 2)
            mishap()
        assert calls(kept) == {"work": 1, "work/axpy": 2}

    refused = []

    def begin_another():
        with raises(kroof.Error, "one at a time"), kroof.profile():
            pass
        refused.append(True)
        with kroof.region("thread"):
            pass

    with kroof.profile("wall_clock") as outer:
        begin_another()
        thread = threading.Thread(target=begin_another)
        thread.start()
        thread.join()
        module.axpy(b"axpy", 1000, 1)
    assert len(refused) == 2 and calls(outer) == {"thread": 2, "axpy": 1}

    with raises(kroof.Error, "roofline"), kroof.profile("rooflin"):
        pass
    with raises(kroof.Error, "KROOF_SIMULATE_CACHE"), kroof.profile(simulate_cach=True):
        pass
    with raises(kroof.Error, "cannot write"), kroof.profile(output=__file__):
        pass
    with raises(TypeError, "generator"):
        kroof.region("lazy")(raises.__wrapped__)
    assert len(saved()) == 3


def child():
    module = started()
    module.axpy(b"axpy", 1000, 1)
    print("libkroof_tool" in Path("/proc/self/maps").read_text())
    module.finish()


def children():
    def observe():
        commands = [["env"], [sys.executable, __file__, "child", MODULE]]
        runs = [subprocess.run(it, capture_output=True, check=True) for it in commands]
        return [(run.stdout, run.stderr) for run in runs]

    before = observe()
    import kroof

    module = started()
    assert observe() == before
    fork = multiprocessing.get_context("fork")
    worker = fork.Process(target=module.axpy, args=(b"axpy", 1000, 1))
    worker.start()
    worker.join()
    assert worker.exitcode == 0 and os.listdir() == []
    with kroof.profile("wall_clock"):
        assert observe() == before
    assert len(saved()) == 1


def two_modules():
    import kroof

    module, state = started(), lightning()
    for count in 2, 3:
        with kroof.profile("wall_clock") as both:
            module.axpy(b"axpy", 1000, count)
            for _ in range(5):
                state.RX([0], False, [0.3])
        assert sorted(calls(both).values()) == [count, 5], calls(both)
        assert not both.data.get("warnings"), both.data["warnings"]


def too_late():
    state = lightning()
    import kroof

    with raises(kroof.Error, "import kroof before"), kroof.profile():
        pass
    module = started()
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        with kroof.profile("wall_clock") as partial:
            module.axpy(b"axpy", 1000, 2)
            state.RX([0], False, [0.3])
    assert [("lightning_kokkos_ops" in str(it.message), it.filename) for it in said] == [
        (True, __file__)
    ]
    assert calls(partial) == {"axpy": 2}


def under_the_command():
    import kroof

    module = started()
    with kroof.region("from Python"):
        module.axpy(b"axpy", 1000, 2)
    with raises(kroof.Error, "as a whole"), kroof.profile():
        pass
    module.finish()


def tables():
    import kroof

    label = '=<script>alert("$x$")</script> & é'
    module = started()
    for count in 3, 4:
        with kroof.profile(roofline_exact=True) as result, kroof.region(label):
            module.axpy(label.encode(), 1_000_000, count)
        point = result.points.set_index(["label", "kind"]).loc[label, "parallel_for"]
        assert (point["calls"], point["flops"]) == (count, 2e6 * count), point
    loaded = kroof.load(result.path)
    tree = loaded.tree
    assert list(tree[tree["label"] == label]["kind"]) == ["region", "parallel_for"]
    assert label in set(loaded.diagnoses["label"])
    assert loaded.roofs.set_index("name").loc["fp64", "value"] == 1e11

    class Page(html.parser.HTMLParser):
        tags, text = [], []

        def handle_starttag(self, tag, _):
            self.tags.append(tag)

        def handle_data(self, text):
            self.text.append(text)

    Page().feed(loaded._repr_html_())
    assert Page.tags == ["div", "pre", "img"] and label in "".join(Page.text), Page.text


globals()[SCENE]()
