"""What the robot has seen."""
