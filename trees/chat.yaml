description: Carry out one request in words, within limits that the model cannot edit.
# `bt-stretch chat` runs this once for each request. The word "stop" interrupts it as Ctrl-C does: above the root,
# so that no node, and no edit of this file, can delay it.
params:
  request: {type: str, description: What the person asked for}
  seconds: {type: float, default: 1800, min: 1, max: 86400, description: The longest that a request may take}
  metres: {type: float, default: 150, min: 0.1, description: The furthest that a request may drive}
do:
  - odometer: {into: start}
  - timeout:
      seconds: $seconds
      do:
        - guard:
            condition:
              driven_under: {metres: $metres, since: $start}
            do:
              - plan: $request
