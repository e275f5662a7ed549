"""Contingency tables: counting them in streaming passes, and what they show."""
