description: >
  Search everywhere that the target may be, and return the list of all that the robot is sure of, the nearest first. Its
  `count` may be 0. If it may have missed some, it says so.
params:
  target: {type: str, description: "What to look for, such as cup"}
  in: {type: str, default: "", description: "The room, named place or container that they must be in"}
  on: {type: str, default: "", description: What they must stand on}
  near: {type: str, default: "", description: A thing or a named place that they must be near}
needs: arm_stowed
brings: []
llm:
  examples:
    Bring me each sock from the hall:
      - say: I will look for socks in the hall.
      - find_all: {target: sock, in: hall, into: socks}
      - say: I found $socks.count.
      - for_each: {items: $socks, do: [fetch: $item]}
do:
  - begin_search: {target: $target, in: $in, on: $on, near: $near, into: sought}
  - repeat:
      until:
        - nowhere_left: $target
      do:
        - search_on: $target
  - pick_out_all: {sought: $sought, into: found}
  - fallback:
      - recover:
          do: [nothing_unseen: {target: $target, in: $in, on: $on, near: $near}]
          on_failure: [say: "There may be more: $failure.message."]
      - succeed
returns: $found
