"""The safety guard, and one driver for each kind of head."""
