"""What the user clicks, and what follows."""
