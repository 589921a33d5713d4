description: The robot as it stands after driving to a person, for tools/bench_handover.py.
rooms:
  - {name: room, x: [0, 4], y: [0, 3.5]}
doors: []
things:
  - {kind: cup, name: red cup, at: [0.3, 0.3]}
people:
  - {at: [2, 1.2], facing: 60}
robot: {at: [2, 2.2], facing: 0}
