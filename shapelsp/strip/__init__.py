"""Finds a project's runtime checkers, and works out the edits that take them off."""
