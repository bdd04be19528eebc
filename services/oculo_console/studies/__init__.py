"""Studies that a researcher puts together in the browser. docs/console-studies.md describes them."""
