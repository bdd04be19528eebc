"""Learns which move centres which pixel, and makes those moves."""
