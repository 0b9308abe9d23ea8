"""Scoring models beside classical fills."""
