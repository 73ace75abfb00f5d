"""Building and running on other machines, which need only a shell and a compiler."""
