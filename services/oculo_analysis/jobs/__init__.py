"""The analysis queue: a service that takes jobs over the bus, and workers that share them through Redis."""
