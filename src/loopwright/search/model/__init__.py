"""The default strategy, which a model of the costs guides."""
