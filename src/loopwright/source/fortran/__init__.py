"""Reading Fortran.

`lines` joins a file's lines into statements, after `files` and `preprocessor` have found those that count.
`structure` nests them, `declarations` fills the scopes, and `lookup` resolves names and kinds.
`statements` gives the meaning of executable code, and `passages` ties it to the text.
"""
