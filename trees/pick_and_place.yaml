description: Pick a thing up, unless it is held already, and put it on a surface or in a container.
params:
  object: {type: name_or_thing, default: red cup, description: What to pick up}
  receptacle: {type: name_or_thing, default: basket, description: Where to put it}
  match: {choices: [name, feature], default: name, description: "How to recognise both, as in find"}
needs: arm_stowed
llm:
  params: [object, receptacle]
  examples:
    The sock belongs in the bin: [say: I will put the sock in the bin., pick_and_place: {object: sock, receptacle: bin}]
sim:
  expect: {placed: $object, on: $receptacle}
do:
  - watch_for: $receptacle             # it may come into view on the way
  - fallback:
      - is_holding: $object
      - pickup: {object: $object, match: $match}
  - place: {receptacle: $receptacle, match: $match}
