description: Find a surface or a container, and put what the gripper holds on it or in it.
params:
  receptacle: {type: name_or_thing, default: basket, description: Where to put it}
  match: {choices: [name, feature], default: name, description: "How to recognise it, as in find"}
needs: [holding, arm_stowed]
brings: [empty_gripper, arm_stowed]
llm: {params: [receptacle]}
sim:
  holding: red cup
  expect: {placed: red cup, on: $receptacle}
do:
  - retry:                             # only until the gripper has opened
      times: 3
      unless: [not_found, empty_gripper, dropped, not_confirmed]
      do:
        - is_holding
        - guard:
            condition: keeps_hold
            do:
              - find: {target: $receptacle, match: $match, into: thing}
              - stand_to_place: $thing
        - recover:
            do:
              - put_down: $thing
            on_failure:
              - stow_arm
