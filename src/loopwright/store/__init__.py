"""Writing the store: variants for version control, and the history of all trials."""

from loopwright.store.history import History, Record
from loopwright.store.variants import key_for, load, new_variant, save, save_direct

__all__ = ["History", "Record", "key_for", "load", "new_variant", "save", "save_direct"]
