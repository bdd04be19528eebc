"""The design table, which says what the tracker's files do not. docs/design-table.md describes it."""
