"""Typed tables to blocks of numbers. No rating is involved."""
