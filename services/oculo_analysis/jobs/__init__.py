"""The analysis queue: a front that takes jobs over the bus, and workers that share them through Redis."""
