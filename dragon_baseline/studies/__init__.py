"""Three published studies, each with its built-in schema, invented examples and its own formulas."""
