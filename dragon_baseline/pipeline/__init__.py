"""One job, from its files to its predictions."""
