"""NumPy's and CuPy's arrays and vocabulary. Imported when the first array arrives."""
