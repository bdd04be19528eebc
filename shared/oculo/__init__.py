"""What every Oculo service and client shares."""
