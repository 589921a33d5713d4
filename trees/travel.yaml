description: Drive to a goal, exploring for as long as the map holds no way there, and planning again when blocked.
params:
  goal: {type: any, description: "From goal_at, or another of the goal nodes"}
  detours: {type: int, default: 25, min: 1, max: 1000, description: The most looks around in search of a way}
needs: arm_stowed
brings: []
do:
  - fallback: [has_looked_around, look_around]
  - retry:
      name: plan again when blocked
      times: 10
      when: [blocked, off_course]
      do:
        - repeat:
            name: explore until there is a way
            times: $detours
            until:
              - plan_route: {goal: $goal, into: route}
            do:
              - explore_toward: $goal
              - look_further
              - goal_still_exists: $goal
        - recover:
            do:
              - guard:
                  condition:
                    goal_stays: $goal
                  do:
                    - follow_route: $route
            when: [blocked, off_course]
            on_failure:
              - fallback:
                  - sequence:
                      - held_up_by_person: $route
                      - say: Excuse me, may I get past?
                      - wait_for_way
                  - look_ahead
