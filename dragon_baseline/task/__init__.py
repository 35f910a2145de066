"""Cases, the three kinds of target, DRAGON's files and the table of its tasks."""
