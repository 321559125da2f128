"""Verdicts on claimed gradients."""
