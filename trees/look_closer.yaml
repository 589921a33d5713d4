description: Drive to where a thing can be seen well, and look at it. That adds to what the robot believes it to be.
params:
  target: {type: thing}
needs: arm_stowed
brings: []
do:
  - goal_to_see: {target: $target, into: goal}
  - travel: {goal: $goal, detours: 2}
  - turn_to: $goal
  - look_at: $target
