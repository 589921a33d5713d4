description: Drive back to where the run began, or within 0.4 m if there is no room to turn there, and face as it did.
needs: arm_stowed
brings: []
llm: true
do:
  - goal_at_home: {into: home}
  - fallback:
      - is_at: $home
      - travel: $home
  - turn_to: $home
