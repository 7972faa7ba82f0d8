"""PyTorch's arrays and vocabulary. Imported when the first tensor arrives."""
