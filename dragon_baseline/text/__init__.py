"""What every learner sees in a report: words, passages, numerals, sides and numbers."""
