"""Ten yes/no findings in CT reports on suspected stroke, after Wihl et al."""
