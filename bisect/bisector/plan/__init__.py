"""From YAML to a checked Plan, with a source position for every mistake."""
