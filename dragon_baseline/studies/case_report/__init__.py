"""Phrases of case reports in 14 categories, after CaseReportBench."""
