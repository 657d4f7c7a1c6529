"""Plain and rotated boxes as NumPy arrays, for training, evaluation and detection alike."""
