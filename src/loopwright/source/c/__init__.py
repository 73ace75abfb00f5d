"""The C reader.

The text as the preprocessor sees it: `build`, `text`, `macros`, `pragmas`, joined with libclang's tree in `unit`.
Where regions are: `layout`, `markers`, `sharing`.
What they mean: `scope`, `types`, `constants`, `expressions`, `storage`, `calls`, `statements`, `jumps`, `ordering`.
What is handed on: `passages`, `conditions`, `reader`.
"""
