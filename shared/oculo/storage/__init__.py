"""The files and stored records that more than one service reads or writes."""
