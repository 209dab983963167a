"""Grades, checks, statistics, plots and pages."""
