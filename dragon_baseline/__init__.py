"""Labels from private clinical reports: a submission kit for the DRAGON benchmark."""
