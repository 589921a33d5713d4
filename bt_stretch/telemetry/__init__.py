"""What a robot tells of itself as it works. Views and front ends only read it."""
