description: Drive to a place from which the arm can reach a bare spot on a surface, or into a container.
params:
  receptacle: {type: thing}
needs: arm_stowed
brings: []
do:
  - goal_to_place: {receptacle: $receptacle, into: stance}
  - retry:
      name: try another side
      times: 4
      when: no_room
      do:
        - travel: {goal: $stance, detours: 6}
        - turn_to: $stance
        - confirm_place_stance: $stance
