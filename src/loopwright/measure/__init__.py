"""Building programs in scratch space, timing their regions and comparing what those wrote."""
