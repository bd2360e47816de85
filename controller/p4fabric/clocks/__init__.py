"""Time: a switch's against the controller's, and Sundial's arithmetic."""
