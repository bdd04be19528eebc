"""What more than one service keeps in files or in Redis."""
