description: Find a small thing and pick it up. If that one cannot be had, it says why, and looks for another.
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
  - set: {value: [], into: hopeless}   # the things that it has given up on
  - set: {value: "", into: excuse}     # why it gave up on the last of them
  - set: {value: "", into: setback}
  - retry:
      name: find it where it has got to, or else another such thing
      times: 5
      when: [passed_over, target_lost, target_moved, grasp_missed, blocked, off_course, no_depth]
      do:
        - is_empty
        - retry:                       # from close by it may look like something else
            times: 2
            when: unsure
            do:
              - switch:
                  on: $hopeless.count
                  cases:
                    0: [find: {target: $object, match: $match, into: thing}]
                  default:
                    - fallback:
                        - find: {target: $object, match: $match, besides: $hopeless, into: thing}
                        - fail: {reason: $excuse.reason, message: $excuse.message}
              - fallback:
                  - recover:
                      do: [take_hold: {target: $thing, servo: $servo, into: thing}]
                      on_failure: [set: {value: $failure, into: setback}]
                  - switch:
                      name: give up on this one?
                      on: $setback.reason
                      cases:
                        out_of_reach: &pass_over
                          - set: {value: $setback, into: excuse}
                          - pass_over: {target: $thing, others: $hopeless, into: hopeless}
                          - say: "I cannot pick that one up: $setback.message."
                          - fail: {reason: passed_over, message: $setback.message}
                        unreachable: *pass_over
                        no_room: *pass_over
                        no_path: *pass_over
                        too_large: *pass_over
                        too_flat: *pass_over
                        too_heavy: *pass_over
                        grasps_spent: *pass_over
                        grasp_missed: *pass_over
                        arm_blocked: *pass_over
                        bumped: *pass_over
                      default:
                        - fail: {reason: $setback.reason, message: $setback.message}
        - retry: {times: 3, do: [stow_arm]}
        - confirm_grasp: $thing
