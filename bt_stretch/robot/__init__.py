"""The Stretch: its geometry, the rules of its bridge, and the interface that behaviours drive."""
