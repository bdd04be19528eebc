"""Files of SR Research's EyeLink: ASC, and Data Viewer's reports."""
