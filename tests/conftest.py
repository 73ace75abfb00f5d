import gc

from loopwright.cli import GARBAGE_THRESHOLDS

gc.set_threshold(*GARBAGE_THRESHOLDS)
