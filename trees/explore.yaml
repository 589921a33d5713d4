description: Map every part of the home that the robot can reach.
needs: arm_stowed
brings: []
llm: true
sim:
  expect: {explored: true}
do:
  - repeat:
      until:
        - fully_explored
      do:
        - go_to_frontier
        - look_further
