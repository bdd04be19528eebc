"""From a text file, a workbook or a DataFrame to columns of numbers and names. It knows nothing of gaze."""
