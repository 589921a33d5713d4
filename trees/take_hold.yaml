description: Drive to a thing that was found, and grasp it. Each try is another grasp, or from another place.
params:
  target: {type: thing}
  servo: {type: bool, default: true, description: "Whether to aim by the gripper camera, if there is one"}
needs: [empty_gripper, arm_stowed]
brings: [holding, arm_moved]
do:
  - goal_to_grasp: {target: $target, into: stance}
  - set: {value: true, into: is_first}
  - retry:
      name: another place to stand
      times: 4
      when: [out_of_reach, grasp_missed, arm_blocked, bumped]
      do:
        - travel: {goal: $stance, detours: 6}
        - turn_to: $stance
        - retry:
            name: another grasp
            times: 2
            when: [grasp_missed, arm_blocked, bumped]
            do:
              - is_empty
              - confirm_grasp_stance: {stance: $stance, into: measured}
              - turn_to: $stance
              - recover:
                  do:
                    - pre_grasp: {target: $measured, stance: $stance}
                    - grasp: {target: $measured, servo: $servo, gently: $is_first}
                  on_failure:
                    - set: {value: false, into: is_first}
                    - stow_arm
returns: $measured
