version: 1
description: Four rooms. The robot starts in the living room, and cannot see the person in the bedroom.
rooms:
  - {name: living room, x: [0, 5], y: [0, 4]}
  - {name: kitchen, x: [5, 8.5], y: [0, 4]}
  - {name: bedroom, x: [0, 5], y: [4, 7.2]}
  - {name: study, x: [5, 8.5], y: [4, 7.2]}
doors:
  - {at: [5, 2.2], width: 1.0}
  - {at: [3.9, 4], width: 0.9}
  - {at: [6.1, 4], width: 0.85}
things:
  - {kind: sofa, at: [0.5, 2.0]}
  - {kind: basket, at: [1.7, 3.65], facing: 270}
  - {kind: plant, at: [4.6, 0.4]}
  - {kind: toy chicken, at: [3.2, 0.8], facing: 140}
  - {kind: counter, at: [8.14, 1.5], facing: 180}
  - {kind: sink, at: [8.14, 2.51], facing: 180}
  - {kind: fridge, at: [8.12, 3.6], facing: 180}
  - {kind: hand sanitizer, on: counter, at: [8.0, 2.05]}
  - {kind: bottle, on: counter, at: [8.05, 1.2]}
  - {kind: table, at: [6.1, 0.46], facing: 90}
  - {kind: cup, name: red cup, on: table, at: [6.1, 0.68]}
  - {kind: bed, at: [2.6, 6.18], facing: 270}
  - {kind: wardrobe, at: [4.3, 6.85], facing: 270}
  - {kind: table, name: desk, at: [7.5, 6.75], facing: 270}
  - {kind: chair, at: [7.9, 6.0], facing: 90}
  - {kind: cup, name: blue cup, on: desk, at: [7.1, 6.55]}
  - {kind: cabinet, at: [5.27, 6.3]}
people:
  - {name: person, at: [0.8, 5.9], facing: 300}
robot: {at: [2.4, 2.0], facing: 0}
