"""The automatic recipe, its rules, and ready-made recipes."""
