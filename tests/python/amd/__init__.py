"""What can be shown of the AMD back end without an AMD GPU."""
