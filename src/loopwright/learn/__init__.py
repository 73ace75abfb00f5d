"""What is learnt from measurements: decision trees, warm starts, and which choices mattered."""
