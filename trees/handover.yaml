description: Find a person and give them what the gripper holds.
params:
  release:
    choices: [despot, pull, timer]
    default: despot
    description: When to let go; despot weighs touch and sight, pull waits for a steady load, timer always lets go
  reach: {type: float, default: 0.2, min: 0.1, max: 0.52, description: "How far to extend the arm, in metres, to someone who stands"}
  to: {type: name_or_thing, default: person, description: "A person who was found, or whoever is in this room or place"}
needs:
  - {fact: holding, unless: {release: timer}}                        # the timer may run empty, to try the motions
  - arm_stowed
brings: [empty_gripper, arm_stowed]
llm:
  params: [reach, to]
  examples:
    Let me have that: [say: I will bring it to you., handover]
sim:
  holding: red cup
  expect: {person_holds: red cup}
do:
  - whom: {to: $to, into: who}
  - set: {value: false, into: is_expected}
  - recover:
      do:
        - guard:
            condition: keeps_hold
            do:
              - retry:                                               # they may walk off, or be no person
                  times: 8
                  when: [target_lost, target_moved]
                  do:
                    - find: {target: $who.target, in: $who.where, into: person}   # 1 look for a person
                    - say: I found a person, and I am coming over.   # 2 announce
                    - set: {value: true, into: is_expected}
                    - posture_of: {person: $person, into: posture}
                    - switch:                                        # 3 drive to them
                        on: $posture
                        cases:
                          standing: [go_to: $person]
                        default: [stand_to_offer: $person]
      on_failure:
        - switch:                                                    # nobody is left waiting in silence
            on: $is_expected
            cases:
              true: [say: "I am sorry, I cannot bring it to you: $failure.message."]
            default: [succeed]
  - say: I will reach out now.                                       # 4 announce
  - recover:
      do:
        - look_about: {person: $person, posture: $posture, into: around}
        - hold_out: {person: $person, posture: $posture, reach: $reach}   # 5 extend the arm
        - look_at_held: {around: $around, into: offered}
        - again_after_pause:                                         # the hand may have gone meanwhile
            - switch:                                                # 6 announce, and 7 open the gripper
                on: $release
                cases:
                  despot:
                    - retry:                                         # again, if it was pulled from the fingers
                        times: 3
                        unless: [give_up, max_steps]
                        do:
                          - fallback:
                              - sequence: [is_empty, open_gripper]
                              - parallel:                            # they may take hold while it speaks
                                  - say: Please take it.
                                  - despot:
                                      model: release.pomdpx
                                      observation: cue
                                      max_steps: 400
                                      seconds: 0.05
                                      until: {release: success, give_up: failure}
                                      actions:
                                        watch:
                                          - feel_hand: {into: cue}
                                        prompt:
                                          - say: Here you are.
                                          - feel_hand: {into: cue}
                                        release:
                                          - open_gripper
                                        give_up:
                                          - say: I will keep it for now.
                  pull:
                    - retry:
                        times: 8
                        do:
                          - fallback:
                              - is_empty                             # it was pulled from the fingers
                              - sequence:
                                  - say: Please take it.
                                  - wait_until_taken: 7
                    - open_gripper
                  timer:
                    - say: {text: I am about to let go., pause: 3}
                    - open_gripper
        - recover:                                                   # success is seeing it in their hand
            do:
              - confirm_taken: $offered
            on_failure:
              - say: I am sorry, I think that it fell.
      on_failure:
        - stow_arm
        - switch:
            on: $failure.reason
            cases: {give_up: [succeed], dropped: [succeed]}          # it has said so already
            default: [say: "I am sorry, I could not hand it over: $failure.message."]
  - say: {text: All done., pause: 1}                                 # 8 announce
  - stow_arm                                                         # 9 retract
