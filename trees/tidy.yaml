description: >
  Put every such thing in or on a receptacle. It leaves those that are there already, and goes on past one that it cannot
  get. It succeeds only if none can be left.
params:
  object: {type: str, default: cup, description: What to put away}
  receptacle: {type: str, default: basket, description: Where they belong}
  in: {type: str, default: "", description: The only room to tidy}
needs: [empty_gripper, arm_stowed]
brings: [empty_gripper, arm_stowed]
llm:
  examples:
    All the toys in the lounge go in the bin:
      - say: I will put the toys in the bin.
      - tidy: {object: toy, receptacle: bin, in: living room}
sim:
  expect: {tidied: $object, on: $receptacle, from: $in}
do:
  - set: {value: "", into: trouble}
  - watch_for: $receptacle
  - find_all: {target: $object, in: $in, into: things}               # once, so that nothing is picked out again
  - fallback:
      - recover:
          do: [nothing_unseen: {target: $object, in: $in}]
          on_failure: &note_it
            - set: {value: $failure.message, into: trouble}
      - succeed
  - log: Found $things.count.
  - for_each:
      items: $things
      do:
        - fallback:
            - lies_in: {target: $item, receptacle: $receptacle}
            - recover:
                do: [put_away: {object: $item, receptacle: $receptacle}]
                on_failure: *note_it
            - is_empty                                               # on to the next, if it has a hand free
            - fail: {reason: not_tidy, message: $trouble}
  - fallback:
      - compare: {left: $trouble, is: "==", right: ""}
      - sequence:
          - say: "I may have left something: $trouble."
          - fail: {reason: not_tidy, message: $trouble}
