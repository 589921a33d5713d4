description: >
  Drive to `distance` from a thing, turn the arm side or the front to it, and check that it is still there.
  A place is driven onto instead.
params:
  target: {type: thing_or_place}
  facing: {choices: [arm, front], default: arm}
  distance: {type: float, default: 0.8, min: 0.45, max: 3, description: metres}
needs: arm_stowed
brings: []
llm:
  examples:
    Go over to the fridge:
      - say: I will go to the fridge.
      - find: {target: fridge, into: it}
      - go_to: $it
do:
  - goal_at: {target: $target, facing: $facing, distance: $distance, into: goal}
  - retry:
      name: follow it if it has moved
      times: 5
      when: target_moved
      do:
        - catch_up_with: $goal
        - travel: $goal
        - turn_to: $goal
        - confirm_arrival: $goal
