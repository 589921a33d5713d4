description: Succeed if the search that `begin_search` began has nothing left to look at.
params:
  target: {type: name_or_thing}
brings: []
do:
  - not: [passer_by: $target]
  - not: [in_doubt: $target]
  - fully_searched
  - not: [overlooked: $target]
