"""From a nest to plain IR: storage, then loops, then vectors and registers, with the guards in front."""
