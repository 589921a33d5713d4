description: Answer a question about the home by going to look, and say the answer. The result's answer is yes, no or a few words.
params:
  question: {type: str, description: A short and direct question}
  scan: {type: bool, default: true, description: Whether to rotate in place before the first question}
  rounds: {type: int, default: 40, min: 1, max: 1000, description: The most times to ask the reasoner}
  metres: {type: float, default: 100, min: 0, description: The furthest to drive}
needs: arm_stowed
brings: []
llm:
  params: [question]
  examples:
    Is the kettle on the counter?: [say: Let me look., eqa: "Is the kettle on the counter?"]
    If we have bread, bring it:
      - say: I will see if we do.
      - eqa: {question: "Do we have any bread?", into: reply}
      - switch: {on: $reply.answer, cases: {"yes": [fetch: bread]}, default: [say: Then I will stay here.]}
do:
  - begin_question: {question: $question, rounds: $rounds, metres: $metres, into: inquiry}
  - extract_keywords: {question: $question, into: keywords}
  - switch:
      on: $scan
      cases:
        true: [fallback: [has_looked_around, rotate_in_place]]
      default: [succeed]
  - fallback:
      - has_looked_around: {lately: true}
      - look_around                    # pan the head, and add its frames to the voxel memory
  - repeat:
      until:
        - is_settled: $inquiry
      do:
        - list_clues
        - retrieve_images: {keywords: $keywords, into: images}
        - mark_observations: {inquiry: $inquiry, images: $images, into: observations}
        - reason: {inquiry: $inquiry, observations: $observations, into: next}
        - switch:
            on: $next
            cases:
              explore: [go_to_chosen: $inquiry, look_around]
              look_again: [go_to_chosen: $inquiry]
              answer: [succeed]
  - give_answer: {inquiry: $inquiry, into: answer}
returns: $answer
