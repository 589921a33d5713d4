description: Put what the gripper holds on a table or other furniture, by default in the room that the robot is in.
params:
  in: {type: str, default: "", description: A room or a named place}
needs: [holding, arm_stowed]
brings: [empty_gripper, arm_stowed]
llm: {params: []}
sim:
  holding: red cup
  expect: {holding: none}
do:
  - look_further
  - list_surfaces: {in: $in, into: surfaces}
  - set: {value: false, into: is_down}
  - for_each:
      items: $surfaces
      do:
        - fallback:
            - compare: {left: $is_down, is: "==", right: true}
            - sequence: [place: $item, set: {value: true, into: is_down}]
            - is_holding                                             # on to the next, unless it has let go
            - fail: {reason: not_confirmed, message: the robot no longer holds it and did not see it on the $item}
  - fallback:
      - compare: {left: $is_down, is: "==", right: true}
      - fail: {reason: no_room, message: the robot can reach no furniture there to put it on}
