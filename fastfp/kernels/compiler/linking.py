"""Compiling a helper only as far as LLVM's IR, which the kernel that calls it optimises once.

Numba optimises and assembles every function, together with all that it calls, so each level of
calls would compile the levels below it again. That takes Numba's private methods. If they change,
these overrides go unused, and compiling only takes longer.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    """Code that is never run by itself, and so needs no address and no environment."""

    attributes: tuple[str, ...]

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                for attribute in self.attributes:
                    function.attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass


class LinkOnly(Compiler):
    """Numba's usual pipeline, into such a library."""

    attributes: tuple[str, ...] = ("noinline",)  # Large functions take far longer to optimise.

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _Library(target.codegen(), "helper")
        library.attributes = self.attributes
        super().__init__(typing, target, library, *rest)

    def define_pipelines(self) -> Any:
        """Leave out the search for closures, which helpers do not have."""
        (pipeline,) = pipelines = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if "Closure" not in each[0].__name__]
        return pipelines


class Compact(LinkOnly):
    """The same, with loops that are neither unrolled nor given a vector form."""

    attributes = ("noinline", "optsize")
