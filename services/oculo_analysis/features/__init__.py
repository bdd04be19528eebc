"""What is measured of each fixation and trial: patches, salience and the gaze measures."""
