"""Replays a function as one CUDA graph. In networks this small, kernel launches cost the most."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from .device import Function
from .tensors import copy_tensors, iterate_leaves, map_tensors

# Calls that run eagerly before the capture, so that libraries can allocate their workspaces.
WARM_UP_CALL_COUNT = 2


def capture_cuda_graph(
    function: Function, stream: torch.cuda.Stream | None = None, rng: torch.Generator | None = None
) -> Function:
    """Return a wrapper that replays `function` as one CUDA graph per argument signature.

    The arguments must be positional: tensors, hashable constants, or nested tuples of them.
    `function` must not synchronize with the GPU. Each replay overwrites the previous result.
    It may draw from `rng`. It is captured on `stream`, by default a new one.
    """
    return cast(Function, _GraphCache(function, stream, rng))


@dataclass(frozen=True)
class _CapturedGraph:
    graph: torch.cuda.CUDAGraph
    static_arguments: tuple[object, ...]
    static_result: object


class _GraphCache:
    def __init__(
        self,
        function: Callable[..., object],
        stream: torch.cuda.Stream | None,
        rng: torch.Generator | None,
    ) -> None:
        self._function = function
        self._stream = stream
        self._rng = rng
        self._call_counts: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _CapturedGraph] = {}

    def __call__(self, *arguments: object) -> object:
        signature = tuple(
            leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in iterate_leaves(arguments)
        )
        self._call_counts[signature] += 1
        if self._call_counts[signature] <= WARM_UP_CALL_COUNT:
            return self._call_eagerly(arguments)
        if signature not in self._graphs:
            self._graphs[signature] = self._capture_graph(arguments)
        captured = self._graphs[signature]
        copy_tensors(captured.static_arguments, arguments)
        captured.graph.replay()
        return captured.static_result

    def _call_eagerly(self, arguments: tuple[object, ...]) -> object:
        """Warm up on the capture's stream: workspaces and autograd's nodes belong to a stream."""
        if self._stream is None:
            self._stream = torch.cuda.Stream()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._function(*arguments)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def _capture_graph(self, arguments: tuple[object, ...]) -> _CapturedGraph:
        # Freeing an earlier learner's graph during the capture would invalidate this one.
        gc.collect()
        graph = torch.cuda.CUDAGraph()
        if self._rng is not None:
            graph.register_generator_state(self._rng)
        static_arguments = map_tensors(torch.clone, arguments)
        with torch.cuda.graph(graph, stream=self._stream):
            static_result = self._function(*static_arguments)
        return _CapturedGraph(graph, static_arguments, static_result)
