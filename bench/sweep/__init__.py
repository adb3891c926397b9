"""The inputs and the features of the `sweep` comparison."""
