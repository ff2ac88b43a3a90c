"""What goes wrong when JAX traces a function. Each file watches the interpreter for one kind of hazard."""
