"""Recipes: functions that turn a nest and recorded choices into a variant."""
