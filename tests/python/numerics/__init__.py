"""Results against exact references, on every device."""
