description: Pick a thing up, and hand it to a person.
params:
  object: {type: str, default: toy chicken, description: What to bring}
  match: {choices: [name, feature], default: name, description: "How to recognise it, as in find"}
sim:
  expect: {person_holds: $object}
do:
  - pickup: {object: $object, match: $match}
  - handover
