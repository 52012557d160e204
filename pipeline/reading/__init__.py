"""Files to plain tables of text, and cells to numbers, dates and ids."""
