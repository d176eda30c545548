"""The whole receiver, which joins the folders before it."""
