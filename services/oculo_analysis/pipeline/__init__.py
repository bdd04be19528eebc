"""The steps of an analysis: prepare, train and conclude."""
