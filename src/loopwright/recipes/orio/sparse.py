"""The loops that `SpMV` stands for."""

from collections.abc import Mapping

from loopwright.ir.errors import Span
from loopwright.recipes.recipe import RecipeError

_ALL_ROWS = """
for (int orio_row = 0; orio_row < {total_rows}; orio_row++) {{
    {out_vector}[orio_row] = {init_val};
    for (int orio_at = {row_inds}[orio_row]; orio_at < {row_inds}[orio_row + 1]; orio_at++)
        {out_vector}[orio_row] += {in_matrix}[orio_at] * {in_vector}[{col_inds}[orio_at]];
}}"""
_ONE_INODE = """
for (int orio_row = 0; orio_row < {num_rows}; orio_row++) {{
    {out_vector}[orio_row] = {init_val};
    for (int orio_at = 0; orio_at < {num_cols}; orio_at++)
        {out_vector}[orio_row] += {in_matrix}[orio_row * ({num_cols}) + orio_at] * {in_vector}[{col_inds}[orio_at]];
}}
{out_vector} += {num_rows}; {in_matrix} += ({num_rows}) * ({num_cols}); {col_inds} += ({num_rows}) * ({num_cols});"""
_USUAL_NAMES = {
    "out_vector": "y", "in_vector": "x", "in_matrix": "aa", "row_inds": "ai", "col_inds": "aj",
    "total_rows": "total_rows", "init_val": "0",
}  # fmt: skip
_HINTS = "out_unroll_factor in_unroll_factor"
_HINTS_FOR_ALL_ROWS = "data_type total_inodes inode_sizes inode_rows num_threads simd block_structure"
_HINTS_FOR_ONE_INODE = "option elm_type out_loop_var in_loop_var"


def sparse_product(settings: Mapping[str, str], span: Span) -> str:
    """A matrix with inodes is in compressed rows too.

    The older form, with `option = INODE`, takes one run of rows that share their columns, and moves past it.
    """
    if (is_older := "option" in settings) and settings["option"] != "INODE":
        raise RecipeError("the only option of SpMV is INODE", span)
    own = f"num_rows num_cols {_HINTS_FOR_ONE_INODE}" if is_older else _HINTS_FOR_ALL_ROWS
    if unknown := sorted(settings.keys() - {*_USUAL_NAMES, *_HINTS.split(), *own.split()}):
        raise RecipeError(f"SpMV has no argument {unknown[0]}", span)
    try:
        return (_ONE_INODE if is_older else _ALL_ROWS).format_map({**_USUAL_NAMES, **settings})
    except KeyError as error:
        raise RecipeError(f"SpMV needs {error.args[0]}", span) from None
