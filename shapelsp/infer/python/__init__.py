"""The language. These modules call one another, as its constructs nest in one another."""
