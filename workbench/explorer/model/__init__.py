"""What the explorer knows: a request and its rows. Nothing here is a widget."""
