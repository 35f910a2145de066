"""One module for each way in which users keep their reports."""
