"""One printer for each language. It only prints."""
