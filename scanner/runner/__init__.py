"""Running lanes with pace and holds, under `run`, `once`, `sweep`, `audit` and `request` alike."""
