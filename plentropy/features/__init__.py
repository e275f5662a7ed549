"""Whole tables: profiles, rankings, selection, bins and drift."""
