"""Language models, their prompts, the offline grammars, and question answering."""
