"""Users' own tables: reading them, training on them, and writing results."""
