"""`oculo backup` and `oculo restore`."""
