"""Writing the store: variants for version control, and the history of all trials."""

from loopwright.store.history import History
from loopwright.store.variants import baseline_key, key_for, load, new_variant, save, save_direct

__all__ = ["History", "baseline_key", "key_for", "load", "new_variant", "save", "save_direct"]
