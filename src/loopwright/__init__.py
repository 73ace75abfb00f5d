"""An autotuner for the hot loops of numerical programs."""
