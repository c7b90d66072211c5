"""What is known of the order of a Dask collection's rows. All that reads Dask's insides is here.

Dask optimises each collection by itself. So after a step that moves rows, two columns of one frame
may come out in different orders, and these may change from run to run. The steps that keep the
order are listed, and any other counts as moving rows. Rows that were persisted are where they are.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .arrays import type_has

# A frame's steps, by the names of their classes or of their base classes. These make each partition
# from one other, and "Elemwise" keeps all its rows.
_PARTITIONWISE = {
    "Elemwise",
    "MapPartitions",
    "Filter",
    "Loc",
    "Query",
    "DropnaFrame",
    "DropnaSeries",
}
_ORDERLY_CLASSES = {
    *("IO", "_DelayedExpr", "DelayedsExpr"),
    *("MapOverlap", "Categorize", "GetDummies"),
    *("Shift", "Diff", "FFill", "CumulativeAggregations", "RollingReduction"),
    *("LocSlice", "Head", "Tail", "Partitions", "Repartition", "Concat"),
    *_PARTITIONWISE,
}
# An array that was made of a frame has only the names of the frame's tasks.
_ORDERLY_TASKS = re.compile(
    r"(from(pandas|delayed|-dask-array)|"
    r"read[-_]?(parquet|csv).*|(split-)?repartition.*|stackpartition|_to_string_dtype"
    r"|values|getitem|query|dropna|drop_by_shallow_copy|assign|reset_index|astype|fillna|clip"
    r"|abs|neg|round|add|sub|mul|truediv|pow|eq|ne|lt|le|gt|ge|and_|or_|invert|isin|isna|notnull)-[0-9a-f]+"
)


def is_dask(value: Any) -> bool:
    """Return whether `value` is a Dask collection, without importing Dask."""
    if not type_has(type(value), "__dask_graph__"):
        return False
    # An xarray has the hook whether or not its data is Dask's.
    return is_dask(value.data) if hasattr(type(value), "coords") else True


def is_dask_frame(value: Any) -> bool:
    """Return whether `value` is a Dask DataFrame or Series."""
    return hasattr(type(value), "to_dask_array")


def index_names(frame: Any) -> list[Any]:
    """Return the names of the levels of a frame's index."""
    return list(frame._meta.index.names)


def _classes(step: Any) -> set[str]:
    return {kind.__name__ for kind in type(step).__mro__}


def _steps(frame: Any, through: set[str]) -> list[Any]:
    """Return the steps that a frame's rows come from, looking behind those of these classes."""
    found, waiting = {}, [frame.expr]
    while waiting:
        step = waiting.pop()
        if step._name in found:
            continue
        found[step._name] = step
        if _classes(step) & through and "IO" not in _classes(step):
            waiting += [source for source in step.dependencies() if _has_rows(source, step)]
    return list(found.values())


def _has_rows(source: Any, step: Any) -> bool:
    """Return whether `source` gives `step` its rows, unlike the mean in `frame - frame.mean()`."""
    return bool(source.ndim) and not ("Reduction" in _classes(source) and source.ndim < step.ndim)


def _is_orderly(step: Any) -> bool:
    if "FromPandas" in _classes(step) and step.sort:
        return bool(step.operand("frame").index.is_monotonic_increasing)
    if "Concat" in _classes(step):  # Either option places the rows by their index.
        return not (step.axis or step.interleave_partitions)
    if _classes(step) & {"FromGraph", "FromDelayed"}:  # These may hide another frame's tasks.
        tasks = _tasks(dict(step.lower_completely().__dask_graph__()))
        return all(_ORDERLY_TASKS.fullmatch(name) for name, does in tasks if _is_of_frames(does))
    return bool(_classes(step) & _ORDERLY_CLASSES)


def _tasks(graph: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the name and the function of each task, those inside a fused one included."""
    for key, task in graph.items():
        function, *arguments = task if type(task) is tuple and task else (None,)
        function, arguments = getattr(task, "func", function), getattr(task, "args", arguments)
        if getattr(function, "__name__", "") == "_execute_subgraph":
            yield from _tasks(arguments[0])
        elif callable(function):
            yield str(key[0] if isinstance(key, tuple) else key), function


def _is_of_frames(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith(
        ("dask.dataframe", "distributed.shuffle")
    )


def _frame_layers(array: Any) -> dict[str, bool]:
    """Return the parts of an array's graph that come from a frame, and whether each keeps order."""
    found = {}
    for name, layer in getattr(array.__dask_graph__(), "layers", {}).items():
        tasks = list(_tasks(layer)) if layer.is_materialized() else []
        if any(_is_of_frames(function) for _, function in tasks):
            found[name] = all(_ORDERLY_TASKS.fullmatch(task) for task, _ in tasks)
    return found


def share_their_frames(values: Sequence[Any]) -> bool:
    """Return whether all are Dask arrays, and were made of the very same frames, if of any."""
    if not all(is_dask(value) and not is_dask_frame(value) for value in values):
        return False
    first, *others = map(_frame_layers, values)
    return all(layers == first for layers in others)


def keeps_order(value: Any) -> bool:
    """Return whether the rows are known to be in their source's order, as any in memory are."""
    if is_dask_frame(value):
        return all(map(_is_orderly, _steps(value, _ORDERLY_CLASSES)))
    return not is_dask(value) or all(_frame_layers(value).values())


def _unchanged(partition: Any) -> Any:
    return partition


def _together(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def partitions_of_one_frame(values: Sequence[Any]) -> list[Any] | None:
    """Return a delayed tuple for each partition, or None unless all are one frame's columns.

    That frame is optimised once, for the columns that any of them needs, and they all read it.
    """
    if not all(map(is_dask_frame, values)):
        return None
    for through in {"Elemwise"}, _PARTITIONWISE:  # The later the source, the less is read.
        steps = (step for value in values for step in _steps(value, through))
        sources = {step._name: step for step in steps if not _classes(step) & through}
        if len(sources) == 1:
            break
    else:
        return None

    from dask.dataframe import map_partitions
    from dask.dataframe.dask_expr import new_collection

    (source,) = sources.values()
    frame = new_collection(source)
    # Simplifying moves each choice of columns towards the source, and stops at this barrier.
    barrier = frame.map_partitions(_unchanged, meta=frame._meta).expr
    simplified = [value.expr.substitute(source, barrier).simplify() for value in values]
    if frame.ndim == 2:
        frame = frame[_needed_columns(simplified, barrier)]
    shared = frame.optimize().expr
    columns = [new_collection(each.substitute(barrier, shared)) for each in simplified]
    options = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    return list(map_partitions(_together, *columns, **options).to_delayed(optimize_graph=False))


def _needed_columns(expressions: Sequence[Any], source: Any) -> list[Any]:
    needed = set()
    for expression in expressions:
        if expression._name == source._name:
            return list(source.columns)
        for step in expression.walk():
            if any(each._name == source._name for each in step.dependencies()):
                needed.update(step.columns if "Projection" in _classes(step) else source.columns)
    return [column for column in source.columns if column in needed]
