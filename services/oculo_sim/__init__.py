"""A simulated pan-tilt camera that speaks the real wire protocols."""
