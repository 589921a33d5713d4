description: Find a person and give them what the gripper holds.
params:
  release:
    choices: [pull, timer]
    default: pull
    description: When to let go; pull waits until the person has hold of it, timer lets go whatever happens
  reach: {type: float, default: 0.2, min: 0.1, max: 0.52, description: How far to extend the arm in metres}
sim:
  holding: red cup
  expect: {person_holds: red cup}
do:
  - switch:                            # only the timer runs with an empty gripper, to try the motions
      on: $release
      cases:
        timer: [{wait: 0}]
      default: [is_holding]
  - find: {target: person, match: name, into: person}                # 1 look for a person
  - say: I found a person, and I am coming over.                     # 2 announce
  - go_to: $person                                                   # 3 drive to them
  - say: I will reach out now.                                       # 4 announce
  - recover:
      do:
        - move_arm: {lift: 0.9, extension: $reach, pitch: 0.2}       # 5 extend the arm
        - switch:
            on: $release
            cases:
              pull:
                - retry:
                    times: 3
                    unless: empty_gripper
                    do:
                      - say: Please take it.                         # 6 announce
                      - wait_until_taken: 15
                - open_gripper                                       # 7 open the gripper
              timer:
                - say: {text: I am about to let go., pause: 3}       # 6
                - open_gripper                                       # 7
      on_failure:
        - stow_arm
  - say: {text: All done., pause: 1}                                 # 8 announce
  - stow_arm                                                         # 9 retract
