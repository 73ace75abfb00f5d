"""What people and scripts see: summaries, progress and JSON."""
