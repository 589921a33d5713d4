description: Drive to a place from which the arm can hold a thing out to someone who sits or lies.
params:
  person: {type: thing}
needs: arm_stowed
brings: []
do:
  - goal_to_offer: {person: $person, into: stance}
  - retry:
      name: try another side
      times: 4
      when: no_room
      do:
        - travel: {goal: $stance, detours: 30}
        - turn_to: $stance
        - confirm_offer_stance: $stance
