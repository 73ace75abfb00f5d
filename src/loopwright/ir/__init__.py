"""Expressions, statements, types, spans and the target machine as frozen data, for every language."""
