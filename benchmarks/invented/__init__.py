"""Invented clinical reports with known answers, worded independently of the readers they test."""
