"""The door for libraries: how an operation is registered, called and worded."""
