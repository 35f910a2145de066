"""HTML pages. Each is one file that runs no script and fetches nothing."""
