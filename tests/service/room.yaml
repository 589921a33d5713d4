rooms: [{name: room, x: [0, 5], y: [0, 4]}]
things:
  - {kind: table, at: [1, 0.5], facing: 90}
  - {kind: cup, name: red cup, on: table}
  - {kind: sofa, at: [3.5, 0.55], facing: 90}
people: [{at: [4, 3]}]
robot: {at: [2, 2]}
