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

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:  # Large functions take far longer to optimise.
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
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

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Library(target.codegen(), "helper"), *rest)

    def define_pipelines(self) -> Any:
        """Leave out the search for closures, which helpers do not have."""
        (pipeline,) = pipelines = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if "Closure" not in each[0].__name__]
        return pipelines
