description: Pick a thing up, and put it on a surface or in a container.
params:
  object: {type: str, default: red cup, description: What to pick up}
  receptacle: {type: str, default: basket, description: Where to put it}
  match: {choices: [name, feature], default: name, description: "How to recognise both, as in find"}
sim:
  expect: {placed: $object, on: $receptacle}
do:
  - watch_for: $receptacle             # it may come into view on the way
  - pickup: {object: $object, match: $match}
  - place: {receptacle: $receptacle, match: $match}
