description: Find a small thing and pick it up, unless the gripper holds it already.
params:
  object: {type: str, default: red cup, description: What to pick up}
  match: {choices: [name, feature], default: name, description: "How to recognise it, as in find"}
  servo: {type: bool, default: true, description: "Whether to aim by the gripper camera, if there is one"}
sim:
  expect: {holding: $object}
do:
  - fallback:
      - is_holding: $object
      - retry:                         # it may have moved, or slip
          times: 5
          unless: [not_found, hands_full, too_large, wrong_object, not_confirmed]
          do:
            - is_empty
            - find: {target: $object, match: $match, into: thing}
            - stand_to_grasp: {target: $thing, into: thing}
            - recover:
                do:
                  - pre_grasp: $thing
                  - grasp: {target: $thing, servo: $servo}
                on_failure:
                  - stow_arm
            - stow_arm
            - confirm_grasp: $thing
