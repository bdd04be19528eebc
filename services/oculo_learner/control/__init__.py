"""Moves the head by a map: saccades, looks, exploring and following. No socket and no clock."""
