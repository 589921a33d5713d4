description: Find a person and greet them.
sim:
  expect: {near: person}
do:
  - find: {target: person, into: person}
  - go_to: {target: $person, facing: front}
  - greet: {person: $person, into: distance}
returns: $distance
