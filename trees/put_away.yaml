description: >
  For `tidy`: put a thing that was found in a receptacle. If the near wall then hides it, look in from other sides.
params:
  object: {type: thing}
  receptacle: {type: str}
needs: [empty_gripper, arm_stowed]
do:
  - find: {target: $receptacle, into: home}                          # before it has a hand full
  - count_in: {like: $object, receptacle: $receptacle, into: before}
  - set: {value: "", into: setback}
  - fallback:
      - recover:
          do: [pick_and_place: {object: $object, receptacle: $receptacle}]
          on_failure: [set: {value: $failure, into: setback}]
      - sequence:
          - is_empty
          - compare: {left: $setback.reason, is: "==", right: not_confirmed}
          - retry:
              times: 3
              do:
                - look_closer: $home
                - count_in: {like: $object, receptacle: $receptacle, into: after}
                - compare: {left: $after, is: ">", right: $before}
      - fail: {reason: $setback.reason, message: $setback.message}
