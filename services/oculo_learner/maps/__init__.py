"""The two maps from pixels to moves. They see only points and motor values, never a picture."""
