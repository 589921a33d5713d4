description: >
  Ask the reasoner for an answer, or else for the image to go to. "No" and counts wait for the whole search, and old
  or doubtful sightings for a second look, however sure it is. The result is the next step: answer, explore or look_again.
params:
  inquiry: {type: any, description: From begin_question}
  observations: {type: list, description: From mark_observations}
brings: []
do:
  - fallback:
      - not:
          name: the reasoner has nothing to go on with
          do:
            - weigh_evidence: {inquiry: $inquiry, observations: $observations}
      - sequence:
          - answer_is_sure: $inquiry
          - fallback:
              - choose_doubt: $inquiry
              - choose_rest_of_search: $inquiry
              - choose_overlooked: $inquiry
              - choose_old_sighting: $inquiry
              - accept_answer: $inquiry
      - choose_suggestion: $inquiry
  - next_step: {inquiry: $inquiry, into: step}
returns: $step
