"""Writes annotations on parameters and returns, from the calls that the analysis can follow."""
