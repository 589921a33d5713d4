description: >
  Take what the gripper holds to a room or a named place, and hand it to whoever is there. If nobody takes it, set it down
  on furniture there.
params:
  to: {type: str, default: kitchen, description: A room or a named place}
needs: [holding, arm_stowed]
brings: [empty_gripper, arm_stowed]
llm:
  examples:
    Take this to the study: [say: I will take it to the study., deliver: study]
sim:
  holding: red cup
  expect: {delivered: red cup, to: $to}
do:
  - guard: {condition: keeps_hold, do: [go_to: $to]}
  - set: {value: "", into: refusal}
  - fallback:
      - recover:
          do: [handover: {to: $to}]
          on_failure: [set: {value: $failure, into: refusal}]
      - sequence:
          - switch:
              name: go on only if nobody took it
              on: $refusal.reason
              cases:
                not_found: &go_on [succeed]
                unsure: *go_on
                target_lost: *go_on
                target_moved: *go_on
                no_path: *go_on
                blocked: *go_on
                arm_blocked: *go_on
                no_room: *go_on
                bumped: *go_on
                give_up: *go_on
                max_steps: *go_on
              default:
                - fail: {reason: $refusal.reason, message: $refusal.message}
          - say: I will leave it here.
          - set_down: $to
