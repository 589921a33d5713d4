description: Search the home until the robot has seen the target, and return it.
params:
  target: {type: str, description: "What to look for, such as person or red cup"}
  match: {choices: [name], default: name, description: How to recognise it; name is the detector's label}
sim:
  expect: {seen: $target}
do:
  - repeat:
      until:
        - fallback:
            - recall: $target
            - fully_explored
      do:
        - go_to_frontier
        - look_around
  - recall: {target: $target, into: found}
returns: $found
