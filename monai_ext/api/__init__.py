"""Using a trained model from Python, one scan at a time."""
