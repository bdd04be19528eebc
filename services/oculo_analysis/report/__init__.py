"""The four files that an analysis writes."""
