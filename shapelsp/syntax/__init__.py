"""Source text to syntax trees with spans, and edits back to text."""
