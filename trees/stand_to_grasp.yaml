description: Drive to a place from which the arm can reach a small thing, and measure it from there. That is the result.
params:
  target: {type: thing}
needs: arm_stowed
brings: []
do:
  - goal_to_grasp: {target: $target, into: stance}
  - retry:
      name: try another side
      times: 4
      when: out_of_reach
      do:
        - travel: {goal: $stance, detours: 6}
        - turn_to: $stance
        - confirm_grasp_stance: {stance: $stance, into: measured}
  - turn_to: $stance
returns: $measured
