description: If a goal that cannot be reached is at a person, get as near to them as possible, and tell them so.
params:
  goal: {type: any, description: From goal_at}
needs: arm_stowed
brings: []
do:
  - goal_near_person: {goal: $goal, into: near}
  - fallback:
      - sequence:
          - plan_route: {goal: $near, into: route}
          - follow_route: $route
          - turn_to: $near
      - succeed                        # then it calls from where it is
  - say: I cannot get any closer to you.
