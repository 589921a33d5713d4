description: Search the home until the robot has seen the target, and return it. It goes up to it only to make sure of it.
params:
  target: {type: str, description: "What to look for, such as person or red cup"}
  match:
    choices: [name, feature]
    default: name
    description: How to recognise it; name is the detector's label, feature is the likeness of its picture to the words
needs: arm_stowed
brings: []
llm: {params: [target]}
sim:
  expect: {seen: $target}
do:
  - begin_search: $target
  - repeat:
      until:
        - fallback:
            - switch: &remember
                on: $match
                cases:
                  name: [recall: {target: $target, sure: true, into: found}]
                  feature: [locate: {target: $target, into: found}]
            - sequence:
                - not: [passer_by: $target]
                - not: [in_doubt: $target]
                - fully_searched
                - not: [overlooked: $target]
      do:
        - fallback:
            - sequence:                # the lidar has found legs where a person may be
                - passer_by: {target: $target, into: legs}
                - fallback: [glance_at: $legs, look_closer: $legs, succeed]
            - sequence:
                - fallback:
                    - in_doubt: {target: $target, into: maybe}
                    - sequence: [fully_searched, overlooked: {target: $target, into: maybe}]
                - fallback:
                    - look_closer: $maybe
                    - succeed          # it may be out of reach; the search goes on
            - sequence:
                - go_to_unsearched
                - switch:
                    on: $match
                    cases:
                      name: [look_further: {until: $target}]
                      feature: [look_around]
  - switch: *remember
returns: $found
