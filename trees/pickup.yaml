description: Find a small thing and pick it up.
params:
  object: {type: name_or_thing, default: red cup, description: What to pick up}
  match: {choices: [name, feature], default: name, description: "How to recognise it, as in find"}
  servo: {type: bool, default: true, description: "Whether to aim by the gripper camera, if there is one"}
needs: [empty_gripper, arm_stowed]
brings: [holding, arm_stowed]
leaves: empty_gripper                  # if it fails with something in its grip, a fragment ends there
llm:
  params: [object]
  examples:
    Hand me a pen, or failing that my phone:
      - say: I will look for a pen, and if there is none, for your phone.
      - fallback: [pickup: pen, pickup: phone]
      - handover
sim:
  expect: {holding: $object}
do:
  - retry:                             # it may have moved, or slip
      times: 5
      unless: [not_found, hands_full, too_large, no_room, wrong_object, not_confirmed, unsure]
      do:
        - is_empty
        - retry:                       # from close by it may look like something else
            times: 2
            when: unsure
            do:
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
