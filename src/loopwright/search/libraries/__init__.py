"""Strategies that other packages carry out. Each module but `driver` needs its package."""
