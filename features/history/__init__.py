"""What a user's other ratings say about a row."""
