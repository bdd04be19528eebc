"""The settings of an analysis, light enough for a client without the analysis extra."""
