description: Pick a thing up, unless it is held already, and hand it to a person. The gripper may hold nothing else.
params:
  object: {type: name_or_thing, default: toy chicken, description: What to bring}
  match: {choices: [name, feature], default: name, description: "How to recognise it, as in find"}
needs: arm_stowed
llm:
  params: [object]
  examples:
    I would like the banana: [say: I will bring you the banana., fetch: banana]
sim:
  expect: {person_holds: $object}
do:
  - fallback:
      - is_holding: $object
      - pickup: {object: $object, match: $match}
  - handover
