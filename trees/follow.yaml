description: >
  Find someone, and stay with them for a time as they move about. People walk faster than the robot may drive, so it
  catches up whenever they stop. It fails with `target_lost` unless they are near at the end.
params:
  target: {type: str, default: person, description: Whom to follow}
  seconds: {type: float, default: 120, min: 1, max: 86400, description: "For how long, once they have been found"}
needs: arm_stowed
brings: []
llm:
  examples:
    Come with me: [say: I will follow you., follow]
do:
  - find: {target: $target, into: leader}
  - goal_at: {target: $leader, facing: front, distance: 1.1, into: goal}
  - parallel:
      wait_for: any
      branches:
        - wait: $seconds
        - repeat:
            do:
              - fallback: &keep_up
                  - sequence:
                      - is_near: {goal: $goal, metres: 1.8}
                      - wait: 0.5
                  - sequence:
                      - catch_up_with: $goal
                      - fallback: [travel: {goal: $goal, detours: 3}, wait: 0.5]
                  - sequence:          # the lidar has lost them
                      - find: {target: $target, into: leader}
                      - goal_at: {target: $leader, facing: front, distance: 1.1, into: goal}
                  - wait: 1
  - retry:                             # they may have set off just before the time was up
      times: 4
      do:
        - recover:
            do:
              - confirm_near: {goal: $goal, metres: 3}
            on_failure:
              - fallback: *keep_up
