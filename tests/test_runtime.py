"""How the library behaves in a process: allocations, compilation, signals, threads, forks."""

import platform
import shutil
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding
from numpy.testing import assert_array_equal

import fastfp

from .support import CONSTRAINED, ITERATIVE, outputs, run_python, votes

SETUP = """
        import numpy as np, fastfp
        rng = np.random.default_rng(0)
        X, y = np.sign(rng.normal(0.3, size=(200, 20))), np.ones(200)
        solvers = fastfp.solve_incremental, fastfp.solve_cyclic, fastfp.solve_fixed_point
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def peak_bytes(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_kernel_allocations_do_not_grow_with_iterations():
    code = """
        from numba.core.runtime import rtsys
        for solver in solvers:
            solver(X, y, 1, 1.0, max_iter=1)
            counts = []
            for iterations in (1, 1000):
                before = rtsys.get_allocation_stats().alloc
                solver(X, y, 1, 1.0, max_iter=iterations)
                counts.append(rtsys.get_allocation_stats().alloc - before)
            print(counts[1] - counts[0])
    """
    assert run_python(SETUP + code, NUMBA_NRT_STATS="1").split() == ["0"] * 3


@pytest.mark.parametrize("solver", ITERATIVE)
def test_memory_does_not_grow_with_iterations(solver):
    X, y = votes()
    short, long = (peak_bytes(lambda n=n: solver(X, y, 1, 1, max_iter=n)) for n in (1, 3000))
    assert long <= short + 1000


@pytest.mark.parametrize("solver", CONSTRAINED[:2])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("scale", [1, 2])
def test_no_float64_copy_of_the_input(solver, order, scale):
    X, y = votes(1000, 100)
    X, y = np.tile(scale * X.astype(np.int8), (200, 1)).copy(order), np.tile(y, 200)
    assert peak_bytes(lambda: solver(X, y, 1)) < X.nbytes


def test_each_kernel_is_compiled_once_whatever_the_input():
    code = """
        import sys
        from numba.core.dispatcher import Dispatcher
        for dtype in ("f8", "f4", "i1", "i8", "?"):
            for order in "CF":
                for scale in (1, 2):
                    A = (scale * X).astype(dtype, order=order)
                    A.setflags(write=order == "C")
                    for solver in solvers:
                        solver(A, y.astype(dtype), scale, None if scale == 1 else 0, alpha=0,
                               max_iter=np.int8(2), history=True, sample_weight=y if scale > 1 else None)
                    fastfp.solve_many(A, y, scale, window=None if scale == 1 else 50, groups=y if scale == 1 else None)
                    fastfp.solve_many(A, [y, -y], 1, sample_weight=y)
                    wide = np.resize(A, (1200, 300)).copy(order)
                    fastfp.solve_incremental(wide[:, ::-scale], np.resize(y, 1200), 1)
        modules = [m for name, m in sys.modules.items() if name.startswith("fastfp.kernels.")]
        kernels = [getattr(k, "dispatcher", k) for m in modules for k in vars(m).values()]
        print(max(len(k.signatures) for k in kernels if isinstance(k, Dispatcher)))
    """  # noqa: E501
    assert run_python(SETUP + code) == "1"


def test_import_loads_nothing_heavy():
    code = "import sys, fastfp; print({'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert run_python(code) == "set()"


@posix_only
def test_ctrl_c_stops_an_endless_solve():
    code = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for solver in solvers:
            solver(X, y, 1)
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                solver(X, y, 1, polish=False, max_iter=10**15)
            except KeyboardInterrupt:
                print("stopped")
        problem = fastfp.Problem(1 + rng.normal(size=(2000, 200)), np.ones(2000))
        problem.solve_grid(1), problem.select(2, max_nodes=1)
        grid = lambda: problem.solve_grid(np.linspace(1, 0.5, 10**6))
        for call in (grid, lambda: problem.select(20, max_nodes=None)):
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run_python(SETUP + code).split() == ["stopped"] * 5


@posix_only
def test_forked_workers():
    code = """
        import multiprocessing
        X, y = np.tile(X, (1500, 1)), np.ones(300_000)
        def work(_):
            return fastfp.solve_incremental(X, y, 1).objective
        expected = work(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, range(2)) == [expected] * 2)
    """
    assert run_python(SETUP + code) == "True"


@pytest.mark.parametrize("solver", CONSTRAINED)
def test_threads(solver):
    pools = [outputs(2000, 30, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda pool: solver(*pool, 1), pools))
    for pool, result in zip(pools, results, strict=True):
        assert_array_equal(result.weights, solver(*pool, 1).weights)


def copy_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(fastfp.__file__).parent, folder / "fastfp", ignore=ignore)


@posix_only
def test_works_where_no_cache_can_be_written(tmp_path):
    # A file in a folder's place stops even root from writing there.
    blocked = copy_package(tmp_path) / "kernels" / "gram" / "__pycache__"
    blocked.touch()
    code = f"""
        import sys; sys.path.insert(0, {str(tmp_path)!r})
        import fastfp
        print(fastfp.__file__, fastfp.solve_closed_form([[2.0]], [1.0])[0])
    """
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(code, **places) == f"{tmp_path}/fastfp/__init__.py 0.5"


def test_a_changed_helper_retires_the_cache(tmp_path):
    helper = copy_package(tmp_path) / "kernels" / "linalg.py"
    code = f"""
        import sys; sys.path.insert(0, {str(tmp_path)!r})
        import numpy as np
        from fastfp.kernels.paper.iterations import fixed_point_residual as residual
        print(residual(np.eye(2), np.ones(1), (9.0, -np.inf), (0.5, 0.2, 0.3), np.ones((2, 1))))
    """
    assert run_python(code) == "0.0"
    helper.write_text(helper.read_text().replace("total = 0.0", "total = 4.0"))
    assert run_python(code) == "2.0"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names an x86 processor")
@pytest.mark.parametrize(("features", "lanes"), [("", "2"), ("+avx", "4")])
def test_narrow_vector_registers(tmp_path, features, lanes):
    if features and not binding.get_host_cpu_features().get("avx"):
        pytest.skip("needs AVX")
    code = """
        from fastfp.kernels.compiler.simd import LANES
        for A in (np.tile(X, (40, 1)).astype("i1"), 2 * X, (3 * X[1:, 1:]).astype("f4")):
            b = np.resize(y, len(A))
            full = np.c_[A, b]
            assert np.array_equal(fastfp.Problem(A, b)._stats.gram, full.T @ full)
        print(LANES)
    """
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    assert run_python(SETUP + code, NUMBA_CACHE_DIR=str(tmp_path), **target) == lanes


def test_a_damaged_or_unusable_cache_stops_nothing(tmp_path):
    code = """
        import numpy as np
        from fastfp.kernels.paper.iterations import default_steps
        steps = default_steps(np.full((2, 2), 3.0), 1.0, 9.0, 1.0, 0.0)
        print(steps, len(default_steps.dispatcher.stats.cache_hits))
    """

    def served_from_the_cache():
        answer, hits = run_python(code, NUMBA_CACHE_DIR=str(tmp_path)).rsplit(maxsplit=1)
        assert answer == "(3.0, 1.0)"
        return hits == "1"

    assert not served_from_the_cache()
    (index,), (data,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    content = data.read_bytes()
    at = content.index(b"ELF") + 200 if b"ELF" in content else len(content) // 4
    data.write_bytes(content[:at] + bytes(64) + content[at + 64 :])
    assert not served_from_the_cache()
    index.write_bytes(b"")
    assert [served_from_the_cache(), served_from_the_cache()] == [False, True]
    index.unlink()
    index.mkdir()  # Neither readable nor writable as a file, even by root.
    assert not served_from_the_cache()


def test_cached_kernels_run_without_loading_the_compiler():
    code = """
        import sys
        problem, real = fastfp.Problem(X, y), rng.random((200, 20))
        wide = np.resize(X, (1200, 300)) * rng.random((1200, 300))
        results = [solver(X, y, 1) for solver in solvers] + [problem.select(3)]
        results += [fastfp.solve(real, y, 1), fastfp.solve_incremental(wide, np.ones(1200), 1)]
        print([result.objective for result in results], problem.solve_grid([1, 2]).weights.sum())
        for metric in ("squared_error", "absolute_error"):
            print(fastfp.Blend.fit(real[:, 1:], real[:, 0], metric=metric).weights)
        print("numba.np.arraymath" in sys.modules)
    """
    first, second = (run_python(SETUP + code).splitlines() for _ in range(2))
    assert second == [*first[:-1], "False"]


def test_the_compiler_may_be_turned_off():
    code = """
        import warnings
        from fastfp.common import resources
        warnings.simplefilter("error")
        real = X * rng.uniform(0.5, 1.5, X.shape)
        for A in (X, real.astype("f4")):
            t2 = np.mean(fastfp.Problem(A, y).diversity_range(1))
            print(*(solver(A, y, 1, t2).objective for solver in (fastfp.solve, *solvers)))
        problem = fastfp.Problem(real[:, :6], y)
        print(*problem.solve_grid([1, 0.5], diversity=0.3).objective, problem.select(2).objective)
        for given in {"window": 197}, {"groups": y}, {"y": [y, y + 1]}:
            print(*fastfp.solve_many(**{"X": real[:, :5], "y": y, "t1": 1} | given).objective)
        from fastfp.statistics.by_folds import errors_by_fold
        vectors, order = [real[:, 1].copy(), real[:, 0].copy()], np.arange(len(y))
        (fold,) = errors_by_fold(vectors, y, 0, None, order, np.array([len(y)]), (-2, 2))
        print(*fold.gram.ravel())
        resources.has_room_for_gram = lambda members, extra=0: members < 500
        print(fastfp.solve(np.tile(real[:30], 30), y[:30], 1).objective)
    """
    compiled, interpreted = (run_python(SETUP + code, NUMBA_DISABLE_JIT=flag) for flag in "01")
    assert np.array(interpreted.split(), float) == pytest.approx(np.array(compiled.split(), float))


@pytest.mark.parametrize("name", ["CompileResultCacheImpl", "Cache._load_overload"])
def test_without_numbas_private_cache_classes_its_public_cache_serves(tmp_path, name):
    code = f"""
        import numpy as np
        from numba.core import caching
        if hasattr(caching.Cache, "_load_overload"):  # Renamed, so that Numba itself still works.
            load = caching.Cache._load_overload
            caching.Cache.load_overload = lambda self, *args: (args[1].refresh(), load(self, *args))[1]
        del caching.{name}
        from fastfp.kernels.paper.iterations import default_steps
        steps = default_steps(np.full((2, 2), 3.0), 1.0, 9.0, 1.0, 0.0)
        print(steps, len(default_steps.dispatcher.stats.cache_hits))
    """  # noqa: E501
    runs = [run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert runs == ["(3.0, 1.0) 0", "(3.0, 1.0) 1"]


def test_the_package_runs_from_a_zip_file(tmp_path):
    archive = shutil.make_archive(tmp_path / "libs", "zip", copy_package(tmp_path).parent, "fastfp")
    code = f"""
        import sys; sys.path.insert(0, {archive!r})
        import fastfp
        print("libs.zip" in fastfp.__file__, fastfp.solve_closed_form([[2.0]], [1.0])[0])
    """
    assert run_python(code, NUMBA_DISABLE_JIT="1") == "True 0.5"


@pytest.mark.parametrize("watched", [True, False])
def test_compiling_is_announced_once_to_a_person_and_leaves_the_collector_on(tmp_path, watched):
    code = f"""
        import gc, sys, numpy as np
        from fastfp.kernels.paper.iterations import default_steps
        from fastfp.kernels.gram.dense import complete
        sys.stderr = type("Terminal", (), dict(
            write=sys.stdout.write, flush=sys.stdout.flush, isatty=lambda _: {watched}))()
        default_steps(np.eye(2), 1.0, 1.0, 1.0, 0.0), complete(np.eye(2))
        print(gc.isenabled())
    """
    first, second = (run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert (first.count("compiling"), first[-4:], second) == (watched, "True", "True")
