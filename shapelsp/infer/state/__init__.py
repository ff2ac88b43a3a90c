"""One path through one entry point: its state, its ledger and its budget."""
