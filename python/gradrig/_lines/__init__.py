"""Finds the lines of the user's code that no run has reached, and what would reach them."""
