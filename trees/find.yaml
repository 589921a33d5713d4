description: >
  Search the home until the robot has seen the target, and return it. It looks in the likely places first, and goes up to
  the target only to make sure of it.
params:
  target: {type: name_or_thing, description: "What to look for, such as person or red cup"}
  match:
    choices: [name, feature]
    default: name
    description: How to recognise it; name is the detector's label, feature is the likeness of its picture to the words
  in: {type: str, default: "", description: "The room, named place or container that it must be in"}
  on: {type: str, default: "", description: "What it must stand on, such as table or floor"}
  near: {type: str, default: "", description: A thing or a named place that it must be near}
  besides: {type: list, default: [], description: Things that were found before and will not do}
needs: arm_stowed
brings: []
llm:
  params: [target, in, on, near]
  examples:
    Get me the book from the bedroom shelf:
      - say: I will bring you the book from the bedroom.
      - find: {target: book, in: bedroom, on: shelf, into: book}
      - fetch: $book
sim:
  expect: {seen: $target}
do:
  - begin_search: {target: $target, in: $in, on: $on, near: $near, besides: $besides, into: sought}
  - repeat:
      until:
        - fallback:
            - switch: &remember
                on: $match
                cases:
                  name: [pick_out: {sought: $sought, into: found}]
                  feature: [locate: {target: $target, into: found}, is_sought: {target: $found, sought: $sought}]
            - nowhere_left: $target
      do:
        - search_on: {target: $target, match: $match}
  - switch: *remember
returns: $found
