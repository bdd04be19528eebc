"""Exports of SMI's BeGaze and IDF Converter."""
