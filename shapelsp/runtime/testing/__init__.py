"""What the pytest flags do. Loaded only when one of them is given."""
