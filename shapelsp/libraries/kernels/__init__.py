"""Pallas and Triton: launches, and the bodies that they run."""
