description: Take the next step of the search that `begin_search` began. That is a closer look, or a drive to a new view.
params:
  target: {type: name_or_thing}
  match: {choices: [name, feature], default: name, description: "How to recognise it, as in find"}
needs: arm_stowed
brings: []
do:
  - fallback:
      - sequence:                      # the lidar has found legs where a person may be
          - passer_by: {target: $target, into: legs}
          - fallback: [glance_at: $legs, look_closer: $legs, succeed]
      - sequence:
          - fallback:
              - in_doubt: {target: $target, into: maybe}
              - overlooked: {target: $target, promising: true, into: maybe}
              - sequence: [fully_searched, overlooked: {target: $target, into: maybe}]
          - fallback:
              - look_closer: $maybe
              - succeed                # it may be out of reach; the search goes on
      - sequence:
          - go_to_unsearched
          - switch:
              on: $match
              cases:
                name: [look_further: {until: $target}]
                feature: [look_around]
