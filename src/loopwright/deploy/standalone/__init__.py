"""The script that `store export` writes."""
