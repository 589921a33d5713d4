description: >
  Drive into a room, exploring until it is found; or onto a place, facing as it was named; or to `distance` from a thing
  that was found, with the arm side or the front to it, and check that it is still there.
params:
  target: {type: destination, description: "A name is that of a room or a place, never of a thing"}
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
    Off to the bathroom with you: [say: I will go to the bathroom., go_to: bathroom]
do:
  - goal_at: {target: $target, facing: $facing, distance: $distance, into: goal}
  - recover:
      do:
        - retry:
            name: follow it if it has moved
            times: 5
            when: target_moved
            do:
              - catch_up_with: $goal
              - travel: {goal: $goal, detours: 60}
              - turn_to: $goal
              - confirm_arrival: $goal
      when: [no_path, blocked]
      on_failure:
        - fallback: [call_out: $goal, succeed]
