"""Language models, their prompts, and the offline grammars for requests and questions."""
