"""What C++ adds to the C reader, which turns to these modules wherever the languages differ.

Where regions are, and in which instantiations: `functions`, `templates`.
What generated code may call things: `names`, `records`.
What the code means: `classes`, `references`, `expressions`, `calls`, `captures`, `library`, `ranges`.
What else that meaning depends on: `builds`.
"""
