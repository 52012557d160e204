"""A content model, and a Gaussian process over each user's residuals."""
