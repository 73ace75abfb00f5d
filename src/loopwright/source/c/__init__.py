"""The C reader.

The text as the preprocessor sees it: `build`, `text`, `macros`, `pragmas`, joined with libclang's tree in `unit`.
Where regions are: `layout`, `markers`, `items`, and for OpenMP `sharing` and `constructs`.
What they mean: `scope`, `types`, `constants`, `expressions`, `storage`, `stores`, `calls`, `statements`, `ordering`.
Callees in other files: `borrowing`, `portability`.
What is handed on: `passages`, `conditions`, `addresses`, `reader`.
"""
