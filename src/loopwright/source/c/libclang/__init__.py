"""The part of libclang that the reader uses, with types. No other package imports `clang`."""

from loopwright.source.c.libclang.nodes import CType, Node
from loopwright.source.c.libclang.tree import Place, Tree

__all__ = ["CType", "Node", "Place", "Tree"]
