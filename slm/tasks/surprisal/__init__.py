"""Experimental materials: sentences in tables, and minimal pairs."""
