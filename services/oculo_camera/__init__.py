"""Numbered frames, settling, previews and the target detectors."""
