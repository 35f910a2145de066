"""Generated tasks, for trying the kit without any real report."""
