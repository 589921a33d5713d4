description: >
  Visit rooms and named places in turn, look around at each, and say which small things are new or gone. That list is the
  result. With no names it visits every named place, or if there are none, it explores and visits every room.
params:
  places: {type: list, default: [], description: "Their names, in order"}
needs: arm_stowed
brings: []
llm:
  examples:
    Check on the hall and the study: [say: I will go round., patrol: {places: [hall, study]}]
sim:
  expect: {patrolled: $places}
do:
  - note_home: {into: before}
  - fallback:
      - list_stops: {places: $places, into: stops}
      - sequence:
          - compare: {left: $places.count, is: "==", right: 0}
          - explore
          - switch:                                                  # with no map, it compares its two rounds
              on: $before.is_empty
              cases: {true: [note_home: {into: before}]}
              default: [succeed]
          - list_rooms: {into: stops}
      - list_stops: {places: $places, into: stops}                   # to fail for the name that is wrong
  - for_each:
      items: $stops
      as: stop
      do:
        - retry:
            times: 3
            when: target_moved
            do:
              - travel: {goal: $stop, detours: 100}
              - turn_to: $stop
              - confirm_arrival: $stop
        - look_around
  - report_changes: {since: $before, into: changes}
returns: $changes
