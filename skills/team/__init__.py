"""The care team's workflows. Each step is one agent's skill, and the pages that it writes wake the next."""
