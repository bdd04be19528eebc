"""Serves every head as an ONVIF camera, through the public client alone."""
